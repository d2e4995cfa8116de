// A user's own model, and how the data is fed to it.
import type { OwnReview } from '../../common/messages.ts';
import { byteSize, quoted, shapeText } from '../../common/words.ts';
import type { OwnChoices } from '../../project/schema.ts';
import { NumberField, type Options, optionsOf, Select } from '../parts/fields.tsx';
import { DropZone, FileButton, type OnFiles } from '../parts/files.tsx';
import { Message } from '../parts/messages.tsx';
import { useWork } from '../parts/work.ts';
import { Classes } from './classes.tsx';
import { ModelView } from './model-view.tsx';
import { Sources } from './sources.tsx';

const NORMALISATIONS = optionsOf<NonNullable<OwnChoices['normalisation']>>({
  raw: 'Left as they are',
  unit: 'Scaled from 0 to 1',
  signed: 'Scaled from −1 to 1',
  imagenet: 'Scaled as for ImageNet',
});

function Feeding({ review }: { review: OwnReview }) {
  const { ownFiles } = useWork().additions;
  const { choices } = ownFiles;
  if (!choices) return null;
  const arrays: Options<string> = [
    ['', 'Automatic'],
    ...(review.arrays ?? []).map(({ name, dims }) => [name, `${name} ${shapeText(dims)}`] as const),
  ];
  const roles = [...(review.inputs ?? []).map(quoted), ...(choices.loss === 'output' ? [] : ['the answers'])];
  return (
    <>
      <div class="fields">
        {review.arrays &&
          roles.map((role, at) => (
            <Select
              key={role}
              label={`Array for ${role}`}
              value={choices.arrays[at] ?? ''}
              options={arrays}
              onChange={(name) => ownFiles.choose({ arrays: choices.arrays.with(at, name) })}
            />
          ))}
        {review.canScale && (
          <Select
            label="Pixel values"
            value={choices.normalisation}
            options={NORMALISATIONS}
            onChange={(normalisation) => ownFiles.choose({ normalisation })}
          />
        )}
        {review.hasFreeSize && (
          <NumberField
            label="Picture size"
            value={choices.imageSize}
            min={4}
            max={1024}
            onChange={(imageSize) => ownFiles.choose({ imageSize })}
          />
        )}
      </div>
      {review.conversions && <p class="faint">{review.conversions.join(' ')}</p>}
    </>
  );
}

export function OwnModel() {
  const { open, additions } = useWork();
  const { ownFiles } = additions;
  const { own, classes } = open.project.value;
  const review = open.review.result.value?.value?.own ?? {};
  const lack = ownFiles.unfinished.value?.lack;
  const addModel: OnFiles = (files) => ownFiles.addModel(files);
  return (
    <>
      <div class="columns">
        <section class="card stack" aria-label="Your model">
          <h3>Your model</h3>
          <DropZone class="drop row" onFiles={addModel}>
            <p class="grow">
              Drop an .onnx file here, with any side files or checkpoint, or a set of training artifacts.
            </p>
            <FileButton label="Choose model files" onFiles={addModel} />
          </DropZone>
          {lack && (
            <Message level="warning" text={lack}>
              <button type="button" onClick={() => ownFiles.dropUnfinished()}>
                Never mind
              </button>
            </Message>
          )}
          {review.model && <ModelView model={review.model} />}
        </section>
        <section class="card stack" aria-label="Your data">
          <h3>Your data</h3>
          <Sources />
          {own?.data && (
            <div class="row">
              <p class="grow">
                <b>{own.data.path}</b> <span class="faint">{byteSize(own.data.size)}</span>
              </p>
              <button type="button" class="quiet" onClick={() => ownFiles.removeArrays()}>
                Remove
              </button>
            </div>
          )}
          <Feeding review={review} />
        </section>
      </div>
      {!own?.data && classes.length > 0 && <Classes />}
    </>
  );
}
