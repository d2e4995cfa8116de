import { useEffect, useRef, useState } from 'preact/hooks';
import { type Explanation, explain } from '../../common/problems.ts';
import { Message } from './messages.tsx';

const NO_CAMERA = 'The camera does not work here. It needs a page whose address starts with https. Use files instead.';
const SIDE = 384;

/** The square in the middle, which is what the page shows. */
async function frameOf(video: HTMLVideoElement): Promise<Blob> {
  const { videoWidth: width, videoHeight: height } = video;
  const side = Math.min(width, height);
  const canvas = new OffscreenCanvas(SIDE, SIDE);
  const pen = canvas.getContext('2d', { willReadFrequently: true });
  pen?.drawImage(video, (width - side) / 2, (height - side) / 2, side, side, 0, 0, SIDE, SIDE);
  return canvas.convertToBlob({ type: 'image/jpeg', quality: 0.9 });
}

export type Shutter = () => Promise<Blob>;

/** The camera is on for as long as this is shown. */
export function Camera({ onReady }: { onReady(camera: { shoot: Shutter }): void }) {
  const video = useRef<HTMLVideoElement>(null);
  const [problem, setProblem] = useState<Explanation>();
  useEffect(() => {
    const opening = (async () => navigator.mediaDevices.getUserMedia({ video: { facingMode: 'environment' } }))();
    opening.then(
      (stream) => video.current && Object.assign(video.current, { srcObject: stream }),
      (error) => setProblem(explain(error, NO_CAMERA)),
    );
    const turnOff = (stream: MediaStream) => {
      for (const track of stream.getTracks()) track.stop();
    };
    return () => void opening.then(turnOff, () => undefined);
  }, []);
  if (problem) return <Message level="stop" {...problem} />;
  return (
    <video
      ref={video}
      class="picture large"
      aria-label="What the camera sees"
      autoPlay
      muted
      playsInline
      onLoadedData={({ currentTarget }) => onReady({ shoot: () => frameOf(currentTarget) })}
    />
  );
}
