// Drawings of fruit, made on the spot so that the example needs no network.
import { type Random, seededRandom } from '../../../../js/src/tasks/training/sampling.ts';
import type { NamedFile } from '../../common/files.ts';

const [SIDE, IN_A_CLASS] = [160, 20];

type Pen = OffscreenCanvasRenderingContext2D;

function oval(pen: Pen, colour: string, x: number, y: number, width: number, height = width, turn = 0): void {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.ellipse(x, y, width, height, turn, 0, 2 * Math.PI);
  pen.fill();
}

function stalk(pen: Pen, top: number): void {
  oval(pen, 'hsl(25 45% 28%)', 1, top, 3, 12, 0.15);
  oval(pen, 'hsl(115 45% 38%)', 16, top - 3, 14, 6, -0.4);
}

/** Each draws around the origin, about 100 across. */
const PAINTERS: Record<string, (pen: Pen, random: Random) => void> = {
  apple(pen, random) {
    const hue = random() < 0.7 ? 355 + 15 * random() : 80 + 20 * random();
    for (const x of [-13, 13]) oval(pen, `hsl(${hue} 70% 47%)`, x, 6, 31, 39);
    oval(pen, 'hsl(0 0% 100% / 35%)', -22, -8, 6, 13, 0.4);
    stalk(pen, -37);
  },
  banana(pen, random) {
    const bend = 45 + 25 * random();
    pen.fillStyle = `hsl(${45 + 14 * random()} 92% 55%)`;
    pen.fill(new Path2D(`M-54 -20 Q0 ${bend + 30} 54 -20 Q0 ${bend - 30} -54 -20`));
    for (const x of [-53, 53]) oval(pen, 'hsl(30 45% 25%)', x, -20, 3, 6, x / 100);
  },
  grapes(pen, random) {
    const hue = random() < 0.7 ? 265 + 35 * random() : 75 + 15 * random();
    stalk(pen, -43);
    for (let row = 0; row < 4; row++)
      for (let at = 0; at < 4 - row; at++)
        oval(pen, `hsl(${hue} 50% ${34 + 18 * random()}%)`, 21 * (at - (3 - row) / 2), 20 * row - 22, 12);
  },
};

export async function fruit(): Promise<NamedFile[]> {
  const random = seededRandom(1);
  const around = (middle: number, spread: number): number => middle + spread * (2 * random() - 1);
  const canvas = new OffscreenCanvas(SIDE, SIDE);
  const pen = canvas.getContext('2d', { willReadFrequently: true }) as Pen;
  const files: NamedFile[] = [];
  for (const [name, paint] of Object.entries(PAINTERS)) {
    for (let number = 1; number <= IN_A_CLASS; number++) {
      pen.resetTransform();
      pen.fillStyle = `hsl(${360 * random()} 35% ${around(88, 6)}%)`;
      pen.fillRect(0, 0, SIDE, SIDE);
      pen.translate(around(SIDE / 2, 12), around(SIDE / 2, 12));
      pen.rotate(around(0, 0.7));
      pen.scale(around(1.05, 0.15), around(1.05, 0.15));
      paint(pen, random);
      files.push({ path: `${name}/${name}-${number}.png`, blob: await canvas.convertToBlob() });
    }
  }
  return files;
}
