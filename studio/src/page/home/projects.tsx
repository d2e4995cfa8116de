// The list of projects.
import { counted, dateText, quoted } from '../../common/words.ts';
import type { Project } from '../../project/schema.ts';
import { SingleClickButton } from '../parts/fields.tsx';
import { FileButton } from '../parts/files.tsx';
import { Trash } from '../parts/trash.tsx';
import { work } from '../state/desk.ts';
import { erase, importFile, projects, setDeleted } from '../state/library.ts';
import { linkTo } from '../state/route.ts';
import { KindIcon } from './kinds.tsx';

function ProjectItem({ project }: { project: Project }) {
  const { id, kind, name, exampleCount, own, changedAt } = project;
  const runs = project.runs.filter(({ isDeleted }) => !isDeleted);
  const isTraining = work.value?.open.id === id && work.value.runs.live.value;
  const status = runs.at(-1)?.status;
  const facts = [
    own?.data?.path ?? counted(exampleCount, 'example'),
    isTraining ? 'training now' : status === 'stopped' ? 'an unfinished run' : counted(runs.length, 'run'),
    dateText(changedAt),
  ];
  return (
    <li class="row">
      <KindIcon kind={kind} />
      <div class="grow">
        <a href={linkTo(id, status ? (status === 'done' ? 'try' : 'train') : 'examples')}>{name}</a>
        <p class="faint">{facts.join(' · ')}</p>
      </div>
      <SingleClickButton class="quiet" aria-label={`Delete ${quoted(name)}`} onClick={() => setDeleted(project, true)}>
        Delete
      </SingleClickButton>
    </li>
  );
}

export function Projects() {
  const all = projects.value ?? [];
  const kept = all.filter(({ isDeleted }) => !isDeleted);
  return (
    <section class="card stack" aria-label="Your projects">
      <div class="row">
        <h2 class="grow">Your projects</h2>
        <FileButton label="Import a project" takes="file" onFiles={([file]) => file && importFile(file.blob as File)} />
      </div>
      {kept.length === 0 && <p class="faint">They will be kept here, in this browser.</p>}
      <ul class="plain lines">
        {kept.map((project) => (
          <ProjectItem key={project.id} project={project} />
        ))}
      </ul>
      <Trash
        title="Deleted projects"
        items={all.filter(({ isDeleted }) => isDeleted)}
        nameOf={({ name }) => name}
        onRestore={(project) => setDeleted(project, false)}
        onErase={erase}
      />
    </section>
  );
}
