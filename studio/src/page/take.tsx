// The last step: the trained model as a zip, and the lines that use it.
import { useEffect } from 'preact/hooks';
import { fileNameFor, RUN_FILES } from '../common/files.ts';
import { byteSize } from '../common/words.ts';
import { blobOf, opened } from '../project/project.ts';
import type { Run } from '../project/schema.ts';
import { download, downloadFolder } from './parts/download.ts';
import { useLatest } from './parts/latest.ts';
import { Scroller, Title } from './parts/layout.tsx';
import { WithRun } from './parts/with-run.tsx';
import { useWork } from './parts/work.ts';
import { scoreText } from './try/score.tsx';

const EXTRAS: Record<string, string> = {
  [RUN_FILES.results]: 'Download the test results',
  [RUN_FILES.checkpoint]: 'Download the checkpoint',
};

function Usage({ file }: { file: Blob }) {
  const reading = useLatest((blob: Blob) => blob.text());
  useEffect(() => reading.ask(file), [reading, file]);
  return (
    <section class="card stack">
      <h3>The lines that use it</h3>
      <p class="faint">
        They are in the zip too. Unpack it, install what the first line names, and run{' '}
        <code>node {RUN_FILES.usage}</code>.
      </p>
      <Scroller label="Code">
        <pre>{reading.result.value?.value}</pre>
      </Scroller>
    </section>
  );
}

function Shipment({ run }: { run: Run }) {
  const { open } = useWork();
  const { files = [], extras = [], score, recipe } = run;
  const name = fileNameFor(open.project.value.name);
  const usage = open.blobs.get(files.find(({ path }) => path === RUN_FILES.usage)?.key ?? '');
  const host = recipe.kind === 'table' || recipe.kind === 'own' ? 'ONNX Runtime' : 'transformers.js';
  return (
    <>
      <section class="card stack">
        <h3>Your model</h3>
        <p>
          It runs in {host}, in a page or on a server. {score && `In its test: ${scoreText(score)}.`}
        </p>
        <div class="row">
          <button
            type="button"
            class="primary"
            onClick={() => downloadFolder(name, async () => opened(files, open.blobs))}
          >
            Download the model
          </button>
        </div>
        <ul class="plain files">
          {files.map(({ path, size }) => (
            <li key={path}>
              <code>{path}</code> <span class="faint">{byteSize(size)}</span>
            </li>
          ))}
        </ul>
        <div class="row">
          {extras.map(({ path, key }) => (
            <button
              key={key}
              type="button"
              onClick={() => download(`${name}-${path}`, async () => blobOf(open.blobs, key))}
            >
              {EXTRAS[path] ?? path}
            </button>
          ))}
        </div>
      </section>
      {usage && <Usage file={usage} />}
    </>
  );
}

export function TakeStep() {
  return (
    <>
      <Title>Take it away</Title>
      <WithRun View={Shipment} />
    </>
  );
}
