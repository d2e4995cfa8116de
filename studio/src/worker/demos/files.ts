// The files of the one-click examples. They take the same path as a user's own.
import type { NamedFile } from '../../common/files.ts';
import type { Kind } from '../../project/schema.ts';
import { flats } from './flats.ts';
import { fruit } from './fruit.ts';

async function fetchFile(name: string): Promise<NamedFile> {
  const response = await fetch(`example/${name}`);
  if (!response.ok) throw new Error(`Cannot load ${name}: the server answered ${response.status}.`);
  return { path: name, blob: await response.blob() };
}

const FILES: Record<Kind, () => Promise<NamedFile[]>> = {
  pictures: fruit,
  texts: async () => [await fetchFile('messages.csv')],
  table: async () => [flats()],
  chat: async () => [await fetchFile('pirate.csv')],
  own: () => Promise.all(['mnist-cnn.onnx', 'mnist.npz'].map(fetchFile)),
};

export const demoFiles = (kind: Kind): Promise<NamedFile[]> => FILES[kind]();
