// The first three steps of the page: the model, the data and the settings.
import type { ValueDescription } from 'gradlet';
import { type Binding, type Examples, makeExamples } from './data/examples.ts';
import { isPixels } from './data/feeder.ts';
import { type Images, readImages } from './data/images.ts';
import { type Arrays, guessArrays, heldOutPartner, readNpz } from './data/npz.ts';
import { imageLayoutFor } from './data/pixels.ts';
import { byId, element, show } from './dom.ts';
import { baseName, type NamedFile } from './files.ts';
import { isArtifactCompanion, isGraphFile, type Model, neededInputs, readModel } from './model.ts';
import { showModel } from './model-view.ts';
import { field, readSettings, type Settings, writeSettings } from './settings.ts';
import { counted, explain, shapeText } from './words.ts';

const NAMES_SHOWN = 12;

/** All that it takes to set a run up again. */
export interface Project {
  modelFiles: NamedFile[];
  dataFiles: NamedFile[];
  settings: Partial<Settings>;
}

export interface Ready {
  project: Project;
  model: Model;
  examples: Examples;
  settings: Settings;
}

function showField(name: keyof Settings, isShown: boolean): void {
  (field(name).parentElement as HTMLElement).hidden = !isShown;
}

export async function offerGpu(): Promise<void> {
  showField('device', Boolean(await navigator.gpu?.requestAdapter().catch(() => null)));
}

function describeImages({ labels, skipped }: Images): string {
  const names = labels.classNames ?? [];
  const counts = names
    .slice(0, NAMES_SHOWN)
    .map((name, index) => `${name} (${labels.values.filter((label) => label === index).length})`);
  const list = `${counts.join(', ')}${names.length > NAMES_SHOWN ? ' and more' : ''}`;
  const note = skipped > 0 ? ` Skipped ${counted(skipped, 'other file')}.` : '';
  return `${counted(labels.values.length, 'image')} in ${counted(names.length, 'class', 'classes')}: ${list}.${note}`;
}

export class Setup {
  #modelFiles: NamedFile[] = [];
  #dataFiles: NamedFile[] = [];
  #model: Model | undefined;
  #arrays: Arrays | undefined;
  /** Decoded for the layout in `key`. */
  #images: (Images & { key: string }) | undefined;
  #examples: Examples | undefined;

  /** Files that do not make a model by themselves, such as a side file, join those from before. */
  async setModel(files: NamedFile[]): Promise<void> {
    const joins = !files.some(isGraphFile) || files.every(isArtifactCompanion);
    const kept = joins ? this.#modelFiles.filter(({ path }) => !files.some((file) => file.path === path)) : [];
    this.#modelFiles = [...kept, ...files];
    this.#model = undefined;
    await this.#reporting('model-error', async () => {
      this.#model = await readModel(this.#modelFiles);
    });
    this.#showModel();
    await this.refresh({ guesses: true });
  }

  async setData(files: NamedFile[]): Promise<void> {
    this.#dataFiles = files;
    this.#arrays = this.#images = undefined;
    await this.refresh({ guesses: true });
  }

  async restore({ modelFiles, dataFiles, settings }: Project): Promise<void> {
    this.#modelFiles = this.#dataFiles = [];
    this.#arrays = this.#images = undefined;
    await this.setModel(modelFiles);
    byId<HTMLFormElement>('setup').reset();
    this.#showModel();
    writeSettings(settings);
    await this.setData(dataFiles);
    // The guesses must give way to what was chosen.
    writeSettings(settings);
    await this.refresh({ guesses: false });
  }

  /** Joins the data to the model again. With `guesses`, it also chooses the arrays, and a head if one is needed. */
  async refresh({ guesses }: { guesses: boolean }): Promise<void> {
    this.#examples = undefined;
    await this.#reporting('data-error', async () => {
      if (!this.#arrays && !this.#images) show('data-summary', '');
      const bindings = await this.#bind(guesses);
      byId('data-options').hidden = bindings === undefined;
      if (bindings === undefined || this.#model === undefined) return;
      showField(
        'normalisation',
        bindings.some(({ column, input }) => isPixels(column, input)),
      );
      showField('heldOut', !bindings.every(({ heldOut }) => heldOut));
      const settings = readSettings();
      this.#examples = makeExamples(bindings, settings, Boolean(this.#model.artifacts) || settings.loss !== 'output');
      if (guesses) this.#suggestHead(this.#model, this.#examples);
    });
  }

  /** Throws if something is missing. */
  ready(): Ready {
    const [model, examples, settings] = [this.#model, this.#examples, readSettings()];
    if (model === undefined) throw new Error(byId('model-error').textContent || 'Choose a model first.');
    if (model.inspection.unsupported.length > 0)
      throw new Error('The model has unsupported nodes, which are listed under it.');
    if (examples === undefined) throw new Error(byId('data-error').textContent || 'Choose the data first.');
    return {
      model,
      examples,
      settings,
      project: { modelFiles: this.#modelFiles, dataFiles: this.#dataFiles, settings },
    };
  }

  async #reporting(errorId: string, work: () => Promise<void>): Promise<void> {
    show(errorId, '');
    await work().catch((error) => show(errorId, explain(error)));
  }

  #showModel(): void {
    showModel(this.#model);
    const { outputs = [], linearLayers = [] } = this.#model?.inspection ?? {};
    field<HTMLSelectElement>('head').replaceChildren(
      new Option('None', 'none'),
      ...(linearLayers.length > 0 ? [new Option('Replace the last layer', 'last')] : []),
      ...outputs.map(({ name }, index) => new Option(`After ${name}`, String(index))),
    );
    if (field('scope').value === 'head') writeSettings({ scope: 'ticked' });
    byId('model-options').hidden = Boolean(this.#model?.artifacts);
    byId('artifact-note').hidden = !this.#model?.artifacts;
  }

  #suggestHead({ inspection, artifacts }: Model, { classNames }: Examples): void {
    const dims = inspection.outputs[0]?.dims;
    if (artifacts || !classNames || !dims || (dims.length === 2 && dims[1] === classNames.length)) return;
    // Numbered classes may just not all occur.
    if (
      dims.length === 2 &&
      Number(dims[1]) > classNames.length &&
      classNames.every((name, index) => name === String(index))
    )
      return;
    if (field('head').value !== 'none') return;
    writeSettings({ head: dims.length === 2 && inspection.linearLayers.length > 0 ? 'last' : '0', scope: 'head' });
  }

  async #bind(guesses: boolean): Promise<Binding[] | undefined> {
    if (this.#dataFiles.length === 0) return undefined;
    const archives = this.#dataFiles.filter(({ path }) => /\.npz$/i.test(path));
    const archive =
      this.#dataFiles.length === 1 ? this.#dataFiles[0] : archives.find(({ path }) => !path.includes('/'));
    if (archive && archives.length > 1) throw new Error('Give one .npz file at a time.');
    const inputs = this.#model && neededInputs(this.#model, readSettings());
    if (archive) return this.#bindArrays(archive, inputs, guesses);
    byId('arrays').replaceChildren();
    if (inputs) return this.#bindImages(inputs);
    show('data-summary', `${counted(this.#dataFiles.length, 'file')}, to be read once there is a model.`);
    return undefined;
  }

  async #bindArrays(
    file: NamedFile,
    inputs: ValueDescription[] | undefined,
    guesses: boolean,
  ): Promise<Binding[] | undefined> {
    this.#arrays ??= await readNpz(file);
    const arrays = this.#arrays;
    const listed = [...arrays.columns].map(([name, { dims }]) => `${name} ${shapeText(dims)}`);
    show('data-summary', [`${baseName(file.path)} holds ${listed.join(', ')}.`, ...arrays.problems].join(' '));
    if (inputs === undefined) return undefined;

    const names = inputs.map(({ name }) => name);
    if (guesses || byId('arrays').dataset.inputs !== JSON.stringify(names)) {
      byId('arrays').dataset.inputs = JSON.stringify(names);
      const choices = (): HTMLOptionElement[] => [...arrays.columns.keys()].map((name) => new Option(name, name));
      byId('arrays').replaceChildren(
        ...names.map((name) =>
          element('label', {}, `Array for ${name}`, element('select', { name: 'arrays' }, ...choices())),
        ),
      );
      writeSettings({ arrays: guessArrays(arrays, names) });
    }
    byId('data-options').hidden = false;
    showField('imageSize', false);
    const chosen = readSettings().arrays;
    return inputs.map((input, index) => {
      const name = chosen[index] ?? '';
      const column = arrays.columns.get(name);
      if (column === undefined) throw new Error(`Choose an array for ${input.name}.`);
      return { input, label: `The array ${name}`, column, heldOut: heldOutPartner(arrays, name) };
    });
  }

  async #bindImages(inputs: readonly ValueDescription[]): Promise<Binding[]> {
    const [input, labels] = inputs;
    if (inputs.length !== 2 || !input || !labels?.type.includes('int')) {
      throw new Error('Folders of images need a model with one input, and the cross-entropy loss.');
    }
    const layout = imageLayoutFor(input, readSettings().imageSize);
    showField('imageSize', input.dims?.slice(1).some((size) => typeof size !== 'number') ?? false);
    const key = JSON.stringify(layout);
    if (this.#images?.key !== key) {
      this.#images = undefined;
      const images = await readImages(this.#dataFiles, layout, (text) => show('data-summary', text)).finally(() =>
        show('data-summary', ''),
      );
      this.#images = { ...images, key };
    }
    show('data-summary', describeImages(this.#images));
    return [
      { input, label: 'The images', column: this.#images.pixels },
      { input: { ...labels, dims: ['batch'] }, label: 'The classes', column: this.#images.labels },
    ];
  }
}
