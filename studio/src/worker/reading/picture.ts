// One picture as a model gets to see it, in training and in the try-out alike.

/** Pretrained models see 256 pixels or fewer, and a phone's photos would soon fill the browser's storage. */
const KEPT_SIDE = 384;

const isJpeg = async (file: Blob): Promise<boolean> => {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  return first === 0xff && second === 0xd8;
};

function isOpaque(pen: OffscreenCanvasRenderingContext2D): boolean {
  const { data } = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height);
  for (let alpha = 3; alpha < data.length; alpha += 4) if (data[alpha] !== 255) return false;
  return true;
}

/** Shrinks a large picture and makes what is transparent white, since a model would see that as black. */
async function prepare(file: Blob, bitmap: ImageBitmap): Promise<Blob> {
  const wanted = KEPT_SIDE / Math.min(bitmap.width, bitmap.height);
  const shrinks = wanted <= 0.75;
  if (!shrinks && (await isJpeg(file))) return file;
  const scale = shrinks ? wanted : 1;
  const canvas = new OffscreenCanvas(Math.round(scale * bitmap.width), Math.round(scale * bitmap.height));
  const pen = canvas.getContext('2d', { willReadFrequently: true }) as OffscreenCanvasRenderingContext2D;
  pen.imageSmoothingQuality = 'high';
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  if (!shrinks && isOpaque(pen)) return file;
  Object.assign(pen, { fillStyle: 'white', globalCompositeOperation: 'destination-over' });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob(shrinks ? { type: 'image/jpeg', quality: 0.92 } : { type: 'image/png' });
}

/** `undefined` if the browser cannot decode it. Without `prepares`, it is only checked. */
export async function readPicture(file: Blob, prepares: boolean): Promise<Blob | undefined> {
  const bitmap = await createImageBitmap(file).catch(() => undefined);
  try {
    return bitmap && (prepares ? await prepare(file, bitmap) : file);
  } finally {
    bitmap?.close();
  }
}
