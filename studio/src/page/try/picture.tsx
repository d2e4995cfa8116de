// A picture to try: from a file, the camera, a drawing or the test.
import { useEffect, useRef, useState } from 'preact/hooks';
import { pictureOf } from '../../project/project.ts';
import type { Case, Pad } from '../../project/schema.ts';
import { Camera, type Shutter } from '../parts/camera.tsx';
import { DropZone, FileButton, type OnFiles } from '../parts/files.tsx';
import { Picture } from '../parts/picture.tsx';
import { useWork } from '../parts/work.ts';
import { tellProblem } from '../state/notices.ts';
import { DrawingPad } from './pad.tsx';

const MILLISECONDS_BETWEEN_FRAMES = 100;

type OnAsk = (picture: Blob | undefined) => Promise<void>;

/** The next frame is taken once the last has its answer. */
function Watching({ onAsk }: { onAsk: OnAsk }) {
  const [camera, setCamera] = useState<{ shoot: Shutter }>();
  const ask = useRef(onAsk);
  useEffect(() => {
    let isWatching = true;
    void (async () => {
      while (camera && isWatching) {
        const frame = await camera.shoot();
        if (isWatching) await ask.current(frame);
        await new Promise((resolve) => setTimeout(resolve, MILLISECONDS_BETWEEN_FRAMES));
      }
    })();
    return () => {
      isWatching = false;
    };
  }, [camera]);
  return <Camera onReady={setCamera} />;
}

const blobOfDataUrl = (url: string): Blob =>
  new Blob([Uint8Array.from(atob(url.replace(/^.*,/, '')), (letter) => letter.charCodeAt(0))]);

export function PictureQuestion({ pad, samples, onAsk }: { pad?: Pad; samples: readonly Case[]; onAsk: OnAsk }) {
  const { open } = useWork();
  const [source, setSource] = useState<Blob | 'camera' | 'pad' | undefined>(pad && 'pad');
  const turn = useRef(0);
  const show = (next: typeof source) => {
    setSource(next);
    void onAsk(next instanceof Blob ? next : undefined);
  };
  const takeFiles: OnFiles = (files) => Promise.resolve(files).then(([file]) => file && show(file.blob), tellProblem);
  const showSample = () => {
    const { id, thumbnail } = samples[turn.current++ % samples.length] as Case;
    const example = open.examples.peek().find((other) => other.id === id);
    show(thumbnail ? blobOfDataUrl(thumbnail) : example && pictureOf(example, open.blobs));
  };
  return (
    <DropZone class="stack" onFiles={takeFiles}>
      <div class="row">
        <FileButton label="Choose a picture" takes="file" accept="image/*" onFiles={takeFiles} />
        <button type="button" onClick={() => show(source === 'camera' ? undefined : 'camera')}>
          {source === 'camera' ? 'Turn the camera off' : 'Use the camera'}
        </button>
        {samples.length > 0 && (
          <button type="button" onClick={showSample}>
            Show a test picture
          </button>
        )}
        {pad && source !== 'pad' && (
          <button type="button" onClick={() => show('pad')}>
            Draw
          </button>
        )}
      </div>
      {!source && <p class="drop faint">Or drop a picture here.</p>}
      {source === 'camera' && <Watching onAsk={onAsk} />}
      {source === 'pad' && pad && <DrawingPad pad={pad} onDraw={onAsk} />}
      {source instanceof Blob && (
        <div class="preview">
          <Picture blob={source} alt="What you are trying" />
        </div>
      )}
    </DropZone>
  );
}
