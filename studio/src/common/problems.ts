// Failures in words for someone who does not code.
import { shortened } from './words.ts';

/** Only an error's name and message survive the passage from the worker, so a detail follows this in the message. */
const BEFORE_DETAIL = '\0';

/** Its text is already written for the user. */
export class Problem extends Error {
  override readonly name = 'Problem';

  constructor(text: string, detail?: string) {
    super(detail ? text + BEFORE_DETAIL + detail : text);
  }
}

export interface Explanation {
  text: string;
  /** The original words, for someone who is asked for help. */
  detail?: string;
}

export const messageOf = (error: unknown): string =>
  (error instanceof Error ? error.message : String(error)).replace(/^ERROR_CODE: \d+, ERROR_MESSAGE: /, '');

export const NOT_A_PICTURE = 'That file is no picture that this browser can open. Try a JPEG or a PNG.';

const STORAGE_FULL = /QuotaExceeded|storage quota is full/i;
const wordsOf = (error: unknown): string => `${(error as Error | undefined)?.name}: ${messageOf(error)}`;

export const isSavingFailure = (error: unknown): boolean => /Cannot (save|keep) the checkpoint/.test(messageOf(error));

export const missingSideFile = (error: unknown): string | undefined =>
  /side file '(.+?)', which was not given/.exec(messageOf(error))?.[1];

const KNOWN: [pattern: RegExp, advice: string][] = [
  [STORAGE_FULL, 'This browser has no room left for the studio. Delete old runs or projects for good.'],
  [
    /answered 40[134]|The model has no file|config\.json is not valid/,
    'The model to start from was not found. Check its name in the settings, or leave that empty.',
  ],
  [
    /Failed to fetch|NetworkError|Load failed|Cannot reach|broke off|server answered|TimeoutError/,
    'The download did not get through. Check your internet connection, and try again.',
  ],
  [
    /out of memory|allocation failed|Invalid typed array length|Invalid array length/i,
    'This device ran out of memory. Close other tabs, use fewer examples, or lower the batch size in the settings.',
  ],
  [
    /probably diverged|gradient of .* must be finite/,
    'Training went off course. Make the learning rate in the settings ten times smaller, and train again.',
  ],
  [/WebGPU|\bGPU\b/, 'The graphics card could not do this. In the settings, choose to train on the processor.'],
  [/NotAllowedError/, 'The browser did not allow the camera. Allow it beside the address bar, and try again.'],
  [/NotFoundError.*(device|object can ?not be found)/i, 'No camera was found. Connect one, or use files.'],
  [/NotReadableError.*(video|source|allocate)/i, 'The camera is busy. Close other programs that use it.'],
  [/NotReadableError|NotFoundError/, 'A file was changed or moved after you chose it. Choose it again.'],
  [
    /checkpoint was made for another|checkpoint's optimizer state/,
    'The checkpoint belongs to another model, or to other settings. Remove it, or set them as they were.',
  ],
  [/schedule.* ended/, 'This run has finished its plan, and cannot be made longer. Press Train for a new one.'],
  [/no chat template/, 'The model to start from is not a chat model. Choose another in the settings.'],
  [/leaves no room/, 'This conversation is too long for the model. Start a new one.'],
  [
    /needs a model of texts|with 'logits' for each token|was trained for/,
    'The model to start from is made for another kind of data. Choose another in the settings.',
  ],
];

/** `fallback` says what failed and what to do, for a cause that is not known here. */
export function explain(error: unknown, fallback = 'That did not work, and nothing was lost. Try again.'): Explanation {
  if ((error as Error | undefined)?.name === 'Problem') {
    const [text = '', detail] = messageOf(error).split(BEFORE_DETAIL);
    return { text, detail: detail && shortened(detail, 1000) };
  }
  const detail = shortened(messageOf(error), 1000);
  return { text: KNOWN.find(([pattern]) => pattern.test(wordsOf(error)))?.[1] ?? fallback, detail };
}
