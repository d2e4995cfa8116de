// The first screen: what can be taught, and the projects so far.
import { useEffect } from 'preact/hooks';
import { quoted } from '../../common/words.ts';
import type { Kind } from '../../project/schema.ts';
import { SingleClickButton } from '../parts/fields.tsx';
import { Title } from '../parts/layout.tsx';
import { DEMOS } from '../state/demos.ts';
import { createProject, refresh, runDemo } from '../state/library.ts';
import { attempt, notice } from '../state/notices.ts';
import { KINDS, KindIcon } from './kinds.tsx';
import { Projects } from './projects.tsx';

function KindCard({ kind }: { kind: Kind }) {
  const { title, about, name } = KINDS[kind];
  const isBusy = notice.value?.level === 'busy';
  return (
    <section class={`card kind ${kind}`} aria-label={title}>
      <KindIcon kind={kind} />
      <div class="grow">
        <h2>{title}</h2>
        <p class="faint">{about}</p>
      </div>
      <div class="row">
        <SingleClickButton
          class="primary"
          disabled={isBusy}
          onClick={() => attempt('Making the project…', () => createProject(kind, name))}
        >
          Start
        </SingleClickButton>
        <SingleClickButton disabled={isBusy} title={`Trains ${quoted(DEMOS[kind].name)}`} onClick={() => runDemo(kind)}>
          Run an example
        </SingleClickButton>
      </div>
    </section>
  );
}

export function Home() {
  useEffect(() => void refresh(), []);
  return (
    <>
      <div class="hero">
        <Title level={1}>What do you want to teach?</Title>
        <p class="faint">
          Show it examples, train it here in your browser, and take the model away. You need no code and no account.
        </p>
      </div>
      <div class="kinds">
        {(Object.keys(KINDS) as Kind[]).map((kind) => (
          <KindCard key={kind} kind={kind} />
        ))}
      </div>
      <Projects />
    </>
  );
}
