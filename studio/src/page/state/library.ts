// The list of projects, and what can be done to one from there.
import { signal } from '@preact/signals';
import { Problem } from '../../common/problems.ts';
import { quoted } from '../../common/words.ts';
import { newProject } from '../../project/project.ts';
import type { Kind, Project } from '../../project/schema.ts';
import { eraseProject, listProjects, loadProject, saveProject } from '../../project/store.ts';
import { FIRST_CLASSES } from './additions.ts';
import { addDemo, DEMOS } from './demos.ts';
import { followAddress, inTurn, type Work, work } from './desk.ts';
import { attempt, tell, tellProblem } from './notices.ts';
import { go, linkTo } from './route.ts';
import { claim, hearOtherTabs, tellOtherTabs } from './tabs.ts';
import { isBroken, workshop } from './workshop.ts';

const NO_STORAGE = 'This browser does not let the studio keep anything. Allow site data for this page, and reload.';

export const projects = signal<Project[] | undefined>();

export const refresh = (): Promise<void> =>
  inTurn(listProjects).then(
    (found) => {
      projects.value = found;
    },
    (error) => tellProblem(error, NO_STORAGE),
  );

async function changed(): Promise<void> {
  tellOtherTabs({ type: 'changed' });
  await refresh();
}

function unusedName(wanted: string): string {
  const taken = new Set(projects.peek()?.map(({ name }) => name));
  let name = wanted;
  for (let copy = 2; taken.has(name); copy++) name = `${wanted} ${copy}`;
  return name;
}

export async function createProject(
  kind: Kind,
  name: string,
  fields: Partial<Project> = {},
): Promise<Work | undefined> {
  const held = work.peek();
  if (held?.runs.live.peek())
    throw new Problem(`${quoted(held.open.project.peek().name)} is training. Let it finish, or stop it first.`);
  const classes = kind === 'pictures' || kind === 'texts' ? FIRST_CLASSES : [];
  const project = { ...newProject(kind, unusedName(name)), classes, ...fields };
  await saveProject(project);
  await changed();
  go(linkTo(project.id));
  return followAddress();
}

export async function runDemo(kind: Kind): Promise<void> {
  const made = await attempt('Getting the example ready…', async () => {
    const files = await workshop.demoFiles(kind);
    const { name, ...fields } = DEMOS[kind];
    const created = await createProject(kind, name, fields);
    if (created) await addDemo(created, files);
    return created;
  });
  if (made === work.peek()) made?.runs.start();
}

async function withProject({ id, name }: Project, change: (project: Project) => Promise<void>): Promise<boolean> {
  try {
    await inTurn(async () => {
      const release = work.peek()?.open.id === id ? undefined : await claim(id);
      if (!release) throw new Problem(`${quoted(name)} is training, or open in another tab. Close it there first.`);
      await loadProject(id)
        .then((project) => project && change(project))
        .finally(release);
    });
    await changed();
    return true;
  } catch (error) {
    tellProblem(error);
    return false;
  }
}

export async function setDeleted(project: Project, isDeleted: boolean): Promise<void> {
  if (!(await withProject(project, (stored) => saveProject({ ...stored, isDeleted })))) return;
  const action = isDeleted ? { name: 'Undo', run: () => setDeleted(project, false) } : undefined;
  tell({ level: 'done', text: `${isDeleted ? 'Deleted' : 'Restored'} ${quoted(project.name)}.`, action });
}

export async function erase(project: Project): Promise<void> {
  if (await withProject(project, eraseProject))
    tell({ level: 'done', text: `Deleted ${quoted(project.name)} for good.` });
}

export async function importFile(file: File): Promise<void> {
  const project = await attempt(`Reading ${quoted(file.name)}…`, () => workshop.importProject(file));
  if (!project) return;
  await changed();
  go(linkTo(project.id));
}

export async function startLibrary(): Promise<void> {
  hearOtherTabs(({ type }) => type === 'changed' && !work.peek() && refresh());
  // Two tabs that start together must not both make a project of the same run.
  const release = await claim('released', new AbortController().signal);
  await workshop
    .adoptReleasedRun()
    .catch((error) =>
      tellProblem(error, 'The run from the earlier studio could not be opened. It is still kept; reload to try again.'),
    )
    .finally(release);
  await refresh();
  // A project may close behind the list, with changes that the list has not seen.
  work.subscribe((held) => void (held || refresh()));
  await workshop.warmUp().catch(() => {
    isBroken.value = true;
  });
}
