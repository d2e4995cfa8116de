// Lets the user draw a digit for a model that was trained on images like MNIST's.
import { likeliest, predictChances } from './chances.ts';
import { byId, element, show } from './dom.ts';
import type { Run } from './run.ts';
import { explain } from './words.ts';

/** MNIST's digits fit a box of 20 pixels, and have their centre of mass in the middle of 28. */
const [SIDE, BOX] = [28, 20];

const canvas = byId<HTMLCanvasElement>('pad');
const pen = canvas.getContext('2d', { willReadFrequently: true }) as CanvasRenderingContext2D;
let current: Run | undefined;
let isPredicting = false;
let hasChanged = false;

function measureInk(): { extent: number; x: number; y: number } | undefined {
  const { data, width } = pen.getImageData(0, 0, canvas.width, canvas.height);
  let [left, right, top, bottom, mass, sumX, sumY] = [width, 0, width, 0, 0, 0, 0];
  for (let pixel = 0; pixel < data.length / 4; pixel++) {
    const [ink, x, y] = [data[4 * pixel] as number, pixel % width, Math.floor(pixel / width)];
    if (ink < 64) continue;
    [left, right, top, bottom] = [Math.min(left, x), Math.max(right, x), Math.min(top, y), Math.max(bottom, y)];
    [mass, sumX, sumY] = [mass + ink, sumX + ink * x, sumY + ink * y];
  }
  return mass > 0 ? { extent: Math.max(right - left, bottom - top) + 1, x: sumX / mass, y: sumY / mass } : undefined;
}

function drawnPixels(): Uint8Array | undefined {
  const ink = measureInk();
  if (ink === undefined) return undefined;
  const small = new OffscreenCanvas(SIDE, SIDE).getContext('2d') as OffscreenCanvasRenderingContext2D;
  const scale = BOX / ink.extent;
  small.imageSmoothingQuality = 'high';
  small.fillRect(0, 0, SIDE, SIDE);
  small.drawImage(
    canvas,
    SIDE / 2 - scale * ink.x,
    SIDE / 2 - scale * ink.y,
    scale * canvas.width,
    scale * canvas.height,
  );
  const { data } = small.getImageData(0, 0, SIDE, SIDE);
  return Uint8Array.from({ length: SIDE * SIDE }, (_, pixel) => data[4 * pixel] as number);
}

function showChances(names: readonly string[], chances: readonly number[] | undefined): void {
  show('prediction', chances ? (names[likeliest(chances)] ?? 'another class') : 'nothing yet');
  const bars = names.map((name, index) => {
    const bar = element('i');
    bar.style.height = `${75 * (chances?.[index] ?? 0)}%`;
    return element('div', {}, bar, name);
  });
  byId('chances').replaceChildren(...bars);
}

/** Strokes that come during a prediction share the next one. */
async function predict(): Promise<void> {
  hasChanged = true;
  if (isPredicting) return;
  isPredicting = true;
  while (hasChanged && current) {
    hasChanged = false;
    const { session, examples } = current;
    const pixels = drawnPixels();
    const feeds = pixels && examples.feedsForPixels?.(pixels);
    try {
      showChances(examples.classNames ?? [], feeds && (await predictChances(session, feeds))[0]);
    } catch (error) {
      show('prediction', explain(error));
    }
  }
  isPredicting = false;
}

function clear(): void {
  pen.fillRect(0, 0, canvas.width, canvas.height);
  void predict();
}

function drawTo({ offsetX, offsetY }: PointerEvent): void {
  pen.lineTo((offsetX * canvas.width) / canvas.clientWidth, (offsetY * canvas.height) / canvas.clientHeight);
  pen.stroke();
  void predict();
}

async function showSample(): Promise<void> {
  const { rows = [], picture } = current?.examples.heldOut ?? {};
  const sample = picture?.(rows[Math.floor(Math.random() * rows.length)] ?? 0);
  if (sample) pen.drawImage(await createImageBitmap(sample), 0, 0, canvas.width, canvas.height);
  await predict();
}

export function startPad(): void {
  Object.assign(pen, { strokeStyle: 'white', lineWidth: 18, lineCap: 'round', lineJoin: 'round' });
  canvas.addEventListener('pointerdown', (event) => {
    canvas.setPointerCapture(event.pointerId);
    pen.beginPath();
    drawTo(event);
    drawTo(event);
  });
  canvas.addEventListener('pointermove', (event) => canvas.hasPointerCapture(event.pointerId) && drawTo(event));
  byId('clear').addEventListener('click', clear);
  byId('sample').addEventListener('click', showSample);
}

/** Shows the pad if the run's data looks like digits. */
export function offerPad(run: Run | undefined): void {
  const { feedsForPixels, training, classNames } = run?.examples ?? {};
  const picture = training?.picture(0);
  const isGrey = picture?.data.every((value, index) => index % 4 > 0 || value === picture.data[index + 2]);
  const suits =
    feedsForPixels &&
    picture?.width === SIDE &&
    picture.height === SIDE &&
    isGrey &&
    classNames?.join('') === '0123456789';
  current = suits && (run?.fixedBatchSize ?? 0) <= 1 ? run : undefined;
  byId('drawing').hidden = current === undefined;
  clear();
}
