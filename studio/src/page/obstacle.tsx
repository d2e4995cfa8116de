// What stands in place of a project that is not open in this tab.
import { quoted } from '../common/words.ts';
import { Title } from './parts/layout.tsx';
import { Message } from './parts/messages.tsx';
import { followAddress, obstacle, work } from './state/desk.ts';
import { HOME, linkTo } from './state/route.ts';
import { tellOtherTabs } from './state/tabs.ts';

function Occupied() {
  const { open, runs } = work.value ?? {};
  if (!open) return null;
  const isTraining = Boolean(runs?.live.value);
  return (
    <>
      <Title level={1}>
        {quoted(open.project.value.name)} {isTraining ? 'is training' : 'has changes that are not saved'}
      </Title>
      <div class="row">
        <a class="button primary" href={linkTo(open.id, 'train')}>
          Go back to it
        </a>
        <button type="button" onClick={() => followAddress(true)}>
          {isTraining ? 'Stop it, and open this one' : 'Give the changes up'}
        </button>
      </div>
    </>
  );
}

export function Obstacle({ id }: { id: string }) {
  const found = obstacle.value;
  if (!found) return <p class="faint">Opening the project…</p>;
  return (
    <section class="card stack">
      {found.type === 'missing' && <Title level={1}>This browser has no such project</Title>}
      {found.type === 'failed' && <Message level="stop" {...found.problem} />}
      {found.type === 'occupied' && <Occupied />}
      {found.type === 'elsewhere' && (
        <>
          <Title level={1}>This project is open in another tab</Title>
          <p>One tab at a time can change it. If it is training there, that stops, and you can resume it here.</p>
          <div class="row">
            <button type="button" class="primary" onClick={() => tellOtherTabs({ type: 'wanted', id })}>
              Use it here
            </button>
          </div>
        </>
      )}
      <a href={HOME}>All projects</a>
    </section>
  );
}
