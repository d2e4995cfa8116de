// Fashion-MNIST (Xiao, Rasul and Vollgraf), from Debian's package, as a folder of pictures.
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import sharp from 'sharp';

const CLASSES = ['top', 'trouser', 'pullover', 'dress', 'coat', 'sandal', 'shirt', 'sneaker', 'bag', 'boot'];
const SIDE = 28;

/** Writes the first pictures of each class into `train` and `test`. */
export async function writeFashion(debianPackage: string, folder: string, perClass: number): Promise<void> {
  rmSync(folder, { recursive: true, force: true });
  for (const [part, set] of Object.entries({ train: 'train', test: 't10k' })) {
    const read = (name: string): Buffer =>
      gunzipSync(readFileSync(join(debianPackage, `usr/share/datasets/fashion-mnist/${set}-${name}-ubyte.gz`)));
    // The files' headers hold only their sizes.
    const [images, labels] = [read('images-idx3').subarray(16), read('labels-idx1').subarray(8)];
    for (const [label, name] of CLASSES.entries()) {
      mkdirSync(join(folder, part, name), { recursive: true });
      for (const index of [...labels.keys()].filter((at) => labels[at] === label).slice(0, perClass)) {
        const pixels = images.subarray(index * SIDE * SIDE, (index + 1) * SIDE * SIDE);
        await sharp(pixels, { raw: { width: SIDE, height: SIDE, channels: 1 } }).toFile(
          join(folder, part, name, `${index}.png`),
        );
      }
    }
  }
}
