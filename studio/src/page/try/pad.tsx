// A place to draw, in the colours of the pictures that the model learned.
import type { TargetedPointerEvent } from 'preact';
import { useRef } from 'preact/hooks';
import type { Pad } from '../../project/schema.ts';
import { useLatest } from '../parts/latest.ts';

const SIDE = 224;
/** MNIST's digits fill this share of their side, and have their centre of mass in the middle. */
const DIGIT_SHARE = 20 / 28;

function measureInk({ data, width }: ImageData): { extent: number; x: number; y: number } {
  let [left, right, top, bottom, mass, sumX, sumY] = [width, 0, width, 0, 0, 0, 0];
  for (let pixel = 0; pixel < data.length / 4; pixel++) {
    const [ink, x, y] = [data[4 * pixel + 3] as number, pixel % width, Math.floor(pixel / width)];
    if (ink < 64) continue;
    [left, right, top, bottom] = [Math.min(left, x), Math.max(right, x), Math.min(top, y), Math.max(bottom, y)];
    [mass, sumX, sumY] = [mass + ink, sumX + ink * x, sumY + ink * y];
  }
  return { extent: Math.max(right - left, bottom - top) + 1, x: sumX / mass, y: sumY / mass };
}

function pictureOfInk(ink: CanvasRenderingContext2D, { isDark, isDigits }: Pad): Promise<Blob> {
  const canvas = new OffscreenCanvas(SIDE, SIDE);
  const pen = canvas.getContext('2d', { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  Object.assign(pen, { fillStyle: isDark ? 'black' : 'white' }).fillRect(0, 0, SIDE, SIDE);
  if (isDigits) {
    const { extent, x, y } = measureInk(ink.getImageData(0, 0, SIDE, SIDE));
    const scale = (DIGIT_SHARE * SIDE) / extent;
    pen.setTransform(scale, 0, 0, scale, SIDE / 2 - scale * x, SIDE / 2 - scale * y);
  }
  pen.drawImage(ink.canvas, 0, 0);
  return canvas.convertToBlob();
}

export function DrawingPad({ pad, onDraw }: { pad: Pad; onDraw(picture: Blob | undefined): Promise<void> }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const penOf = () => canvas.current?.getContext('2d', { willReadFrequently: true }) as CanvasRenderingContext2D;
  const drawings = useLatest(async (hasInk: boolean) => onDraw(hasInk ? await pictureOfInk(penOf(), pad) : undefined));
  const drawTo = ({ offsetX, offsetY, currentTarget }: TargetedPointerEvent<HTMLCanvasElement>) => {
    const [pen, scale] = [penOf(), SIDE / currentTarget.clientWidth];
    // A line needs two points, even for a dot.
    for (const shift of [0, 0.01]) pen.lineTo(scale * offsetX + shift, scale * offsetY);
    pen.stroke();
    drawings.ask(true);
  };
  const begin = (event: TargetedPointerEvent<HTMLCanvasElement>) => {
    event.currentTarget.setPointerCapture(event.pointerId);
    Object.assign(penOf(), {
      strokeStyle: pad.isDark ? 'white' : 'black',
      lineWidth: 18,
      lineCap: 'round',
      lineJoin: 'round',
    }).beginPath();
    drawTo(event);
  };
  const clear = () => {
    penOf().clearRect(0, 0, SIDE, SIDE);
    drawings.ask(false);
  };
  return (
    <div class="row bottom">
      <canvas
        ref={canvas}
        class={pad.isDark ? 'pad dark' : 'pad'}
        width={SIDE}
        height={SIDE}
        role="img"
        aria-label="Drawing area"
        onPointerDown={begin}
        onPointerMove={(event) => event.currentTarget.hasPointerCapture(event.pointerId) && drawTo(event)}
      />
      <div class="stack tight">
        <p class="faint">Draw here.</p>
        <button type="button" onClick={clear}>
          Clear
        </button>
      </div>
    </div>
  );
}
