// Pictures as a model's inputs. Only the pixels of one batch are in memory at a time.
import { invalidArgument, messageOf } from '../../base/errors.js';
import { Tensor } from '../../index.js';
import type { Encoder } from '../classes/encoder.js';
import { bytesIn, jsonFile, readBlob } from '../data/files.js';
import type { Entry } from '../data/folders.js';
import type { Pretrained } from '../models/pretrained.js';
import { chunks, hashOf, seededRandom } from '../training/sampling.js';
import { loadDecoder } from './decode.js';
import { PICTURE_LIMIT, pictureOf, readPictures } from './examples.js';
import { preprocessingOf, writePlanes } from './preprocessing.js';

/** A photo takes some 40 MB while it is decoded. */
const DECODED_AT_ONCE = 4;
const PIXELS_IN_A_RUN = 8 * 224 * 224;

async function using<Result>(picture: Entry, use: (file: Uint8Array<ArrayBuffer>) => Result): Promise<Awaited<Result>> {
  try {
    const file = await readBlob(await picture.open(), 'file', PICTURE_LIMIT, { avoidsCache: true });
    return await use(await bytesIn(file));
  } catch (error) {
    throw invalidArgument(`Cannot read the picture '${picture.path}': ${messageOf(error).trim().replace(/\.$/, '')}.`);
  }
}

export async function pictureEncoder(model: Pretrained): Promise<Encoder<Entry>> {
  const settings = preprocessingOf(await model.repository.json('preprocessor_config.json'));
  const decode = await loadDecoder();
  const { width, height } = settings.crop_size;
  const size = 3 * width * height;
  const inputName = model.inspection.inputs[0]?.name as string;
  return {
    read: readPictures,
    inputsOf: async (given) => given.map((item, index) => pictureOf(item, `input ${index + 1}`)),
    keyOf: (picture) => using(picture, hashOf),
    lengthOf: () => 1,
    rowsInRun: () => Math.min(64, Math.ceil(PIXELS_IN_A_RUN / (width * height))),
    files: () => ({ 'preprocessor_config.json': jsonFile(settings) }),
    async feeds(pictures, { augmentSeed } = {}) {
      const values = new Float32Array(pictures.length * size);
      const random = augmentSeed === undefined ? undefined : seededRandom(augmentSeed);
      let row = 0;
      for (const some of chunks(pictures, DECODED_AT_ONCE)) {
        const decoded = await Promise.all(some.map((picture) => using(picture, (file) => decode(file, settings))));
        for (const pixels of decoded) writePlanes(values.subarray(size * row++), pixels, settings, random);
      }
      return { [inputName]: new Tensor('float32', values, [pictures.length, 3, height, width]) };
    },
  };
}
