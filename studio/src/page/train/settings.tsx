// The settings of a run, folded away.
import { heldOutPercent, OWN_DEFAULTS } from '../../project/project.ts';
import type { Settings as Chosen, OwnChoices } from '../../project/schema.ts';
import { Field, NumberField, type Options, optionsOf, Select } from '../parts/fields.tsx';
import { useWork } from '../parts/work.ts';
import { hasGpu } from '../state/workshop.ts';

type Choices = Required<OwnChoices>;

const LOSSES = optionsOf<Choices['loss']>({
  crossEntropy: 'Cross-entropy',
  mse: 'Squared error',
  l1: 'Absolute error',
  huber: 'Huber',
  bceWithLogits: 'Binary cross-entropy',
  causalLanguageModel: 'Next token',
  output: 'The model’s output',
});
const SCOPES = optionsOf<Choices['scope']>({ ticked: 'What is ticked', head: 'Only the head', lora: 'LoRA adapters' });
const OPTIMIZERS = optionsOf<Choices['optimizer']>({ adamw: 'AdamW', adam: 'Adam', sgd: 'SGD with momentum' });
const METHODS: Options<Chosen['method']> = [
  [undefined, 'Automatic'],
  ['lora', 'Adapters (LoRA)'],
  ['full', 'The whole model'],
];
const DEVICES: Options<Chosen['device']> = [
  [undefined, 'Automatic'],
  ['wasm', 'The processor'],
  ['webgpu', 'The graphics card'],
];

function OwnSettings() {
  const { open, additions } = useWork();
  const { ownFiles } = additions;
  const [{ choices }, model] = [ownFiles, open.review.result.value?.value?.own?.model];
  if (!choices || !model) return null;
  if (model.isArtifacts)
    return <p class="faint">Training artifacts fix the loss, the optimizer and what is trained.</p>;
  const heads: Options<string> = [
    ['none', 'None'],
    ...(model.inspection.linearLayers.length > 0 ? [['last', 'In place of the last layer'] as const] : []),
    ...model.inspection.outputs.map(({ name }, at) => [String(at), `On ${name}`] as const),
  ];
  return (
    <div class="fields">
      <Select label="Loss" value={choices.loss} options={LOSSES} onChange={(loss) => ownFiles.choose({ loss })} />
      <Select label="New head" value={choices.head} options={heads} onChange={(head) => ownFiles.choose({ head })} />
      <Select
        label="What to train"
        value={choices.scope}
        options={SCOPES}
        onChange={(scope) => ownFiles.choose({ scope })}
      />
      <Select
        label="Optimizer"
        value={choices.optimizer}
        options={OPTIMIZERS}
        onChange={(optimizer) => ownFiles.choose({ optimizer })}
      />
    </div>
  );
}

export function Settings() {
  const { open } = useWork();
  const project = open.project.value;
  const { kind, settings } = project;
  const set = (chosen: Chosen) => open.update({ settings: { ...open.project.peek().settings, ...chosen } });
  const defaults: Chosen = kind === 'own' ? OWN_DEFAULTS : {};
  const numeric = (name: 'epochs' | 'learningRate' | 'batchSize' | 'heldOut') => ({
    value: settings[name],
    automatic: defaults[name],
    onChange: (value: number | undefined) => set({ [name]: value }),
  });
  return (
    <details>
      <summary>Settings</summary>
      <div class="stack">
        {kind === 'own' && <OwnSettings />}
        <div class="fields">
          <NumberField label="Epochs" min={1} max={1e6} {...numeric('epochs')} />
          <NumberField label="Learning rate" min={1e-12} max={1000} step="any" {...numeric('learningRate')} />
          <NumberField label="Batch size" min={1} max={1e6} {...numeric('batchSize')} />
          <NumberField
            label="Set aside to test, %"
            min={0}
            max={90}
            {...numeric('heldOut')}
            automatic={heldOutPercent({ ...project, settings: {} })}
          />
          {(hasGpu.value || settings.device) && (
            <Select label="Train on" value={settings.device} options={DEVICES} onChange={(device) => set({ device })} />
          )}
          {kind !== 'own' && kind !== 'table' && (
            <>
              <Select
                label="What to train"
                value={settings.method}
                options={METHODS}
                onChange={(method) => set({ method })}
              />
              <Field label="Model to start from">
                {(id) => (
                  <input
                    id={id}
                    defaultValue={settings.model}
                    placeholder="Automatic"
                    spellcheck={false}
                    onChange={({ currentTarget }) => set({ model: currentTarget.value.trim() || undefined })}
                  />
                )}
              </Field>
            </>
          )}
        </div>
        <p class="faint">An epoch is one pass over the examples. The learning rate is the size of each correction.</p>
      </div>
    </details>
  );
}
