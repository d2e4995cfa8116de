// The first step: adding examples and looking them over.
import type { FunctionComponent } from 'preact';
import type { Kind } from '../../project/schema.ts';
import { Title } from '../parts/layout.tsx';
import { useWork } from '../parts/work.ts';
import { linkTo } from '../state/route.ts';
import { AdviceList } from './advice.tsx';
import { Chats } from './chats.tsx';
import { Classes } from './classes.tsx';
import { OwnModel } from './own.tsx';
import { DraftQuestion } from './question.tsx';
import { Sources } from './sources.tsx';
import { Table } from './table.tsx';

const VIEWS: Record<Kind, [title: string, View: FunctionComponent]> = {
  pictures: ['Add pictures of each class', Classes],
  texts: ['Add texts of each class', Classes],
  table: ['Add a table', Table],
  chat: ['Add questions and their answers', Chats],
  own: ['Add your model and its data', OwnModel],
};

export function ExamplesStep() {
  const { open, additions } = useWork();
  const { kind, credit } = open.project.value;
  const [title, View] = VIEWS[kind];
  const question = additions.question.value;
  return (
    <>
      <Title>{title}</Title>
      {kind !== 'own' && <Sources />}
      <View />
      {credit && <p class="faint">{credit}</p>}
      <AdviceList />
      <div class="row end">
        <a class="button primary" href={linkTo(open.id, 'train')}>
          Next: train
        </a>
      </div>
      {question && <DraftQuestion key={question.draft} {...question} />}
    </>
  );
}
