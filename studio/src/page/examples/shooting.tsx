// Takes pictures of one class with the camera.
import { useEffect, useState } from 'preact/hooks';
import type { NamedFile } from '../../common/files.ts';
import { counted, quoted } from '../../common/words.ts';
import { Camera, type Shutter } from '../parts/camera.tsx';
import { Dialog } from '../parts/layout.tsx';
import { Picture } from '../parts/picture.tsx';
import { useWork } from '../parts/work.ts';

const [MILLISECONDS_BETWEEN_SHOTS, SHOTS_SHOWN] = [250, 6];

/** However it is closed, the pictures are kept, since adding them can be undone. */
export function Shooting({ label, shots }: { label: string; shots: readonly NamedFile[] }) {
  const { pending } = useWork().additions;
  const [camera, setCamera] = useState<{ shoot: Shutter }>();
  const [isRecording, setRecording] = useState(false);
  const shoot = async () => {
    const blob = await camera?.shoot();
    if (blob) pending.addShot(blob);
  };
  useEffect(() => {
    if (!isRecording) return;
    const timer = setTimeout(shoot, MILLISECONDS_BETWEEN_SHOTS);
    return () => clearTimeout(timer);
  });
  const finish = () => pending.keepShots();
  return (
    <Dialog title={`Pictures of ${quoted(label)}`} onClose={finish}>
      <Camera onReady={setCamera} />
      <div class="row centred">
        <button type="button" disabled={!camera} onClick={shoot}>
          Take a picture
        </button>
        <button type="button" disabled={!camera} onClick={() => setRecording(!isRecording)}>
          {isRecording ? 'Stop recording' : 'Record'}
        </button>
      </div>
      <div class="tiles">
        {shots.slice(-SHOTS_SHOWN).map(({ path, blob }) => (
          <Picture key={path} blob={blob} alt="" />
        ))}
      </div>
      <div class="row">
        <output class="grow faint">{counted(shots.length, 'picture')} so far</output>
        <button type="button" class="primary" onClick={finish}>
          Done
        </button>
      </div>
    </Dialog>
  );
}
