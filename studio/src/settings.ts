// The choices in the form.
import type { LossOptions } from 'gradlet';
import type { Normalisation } from './data/pixels.ts';
import { byId } from './dom.ts';

export interface Settings {
  loss: Exclude<LossOptions['type'], 'model' | 'contrastive'>;
  scope: 'ticked' | 'head' | 'lora';
  /** `none`, `last` to replace the last linear layer, or the index of the output to read. */
  head: string;
  optimizer: 'adamw' | 'adam' | 'sgd';
  device: 'wasm' | 'webgpu';
  normalisation: Normalisation;
  learningRate: number;
  batchSize: number;
  epochs: number;
  imageSize: number;
  /** In percent. */
  heldOut: number;
  ticked: string[];
  /** For each input, the name of the array in an .npz that feeds it. */
  arrays: string[];
}

type Field = HTMLInputElement | HTMLSelectElement;

const fields = (): Field[] => [...byId('setup').querySelectorAll<Field>('[name]')];
const named = <Found extends Field>(name: string): Found[] =>
  fields().filter((field) => field.name === name) as Found[];

export const field = <Found extends Field = Field>(name: keyof Settings): Found => named<Found>(name)[0] as Found;

export function readSettings(): Settings {
  return {
    ...Object.fromEntries(fields().map(({ name, type, value }) => [name, type === 'number' ? Number(value) : value])),
    ticked: named<HTMLInputElement>('ticked')
      .filter((box) => box.checked)
      .map((box) => box.value),
    arrays: named('arrays').map((select) => select.value),
  } as Settings;
}

export function writeSettings({ ticked, arrays, ...single }: Partial<Settings>): void {
  for (const [name, value] of Object.entries(single)) field(name as keyof Settings).value = String(value);
  for (const box of ticked ? named<HTMLInputElement>('ticked') : []) box.checked = ticked?.includes(box.value) ?? false;
  for (const [index, select] of named('arrays').entries()) select.value = arrays?.[index] ?? select.value;
}
