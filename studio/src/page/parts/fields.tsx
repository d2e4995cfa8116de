// Labelled controls.
import type { ButtonHTMLAttributes, ComponentChildren, TargetedEvent } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

type Typing = TargetedEvent<HTMLInputElement>;

export function Field({ label, children }: { label: string; children(id: string): ComponentChildren }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children(id)}
    </div>
  );
}

interface Control<Value> {
  label: string;
  value: Value;
  onChange(value: Value): void;
}

export type Options<Value> = readonly (readonly [value: Value, name: string])[];

export const numbered = (names: readonly string[]): Options<number> => [...names.entries()];
export const named = (names: readonly string[]): Options<string> => names.map((name) => [name, name]);
export const optionsOf = <Value extends string>(names: Record<Value, string>) =>
  Object.entries(names) as unknown as Options<Value>;

export function Select<Value>({ label, value, options, onChange }: Control<Value> & { options: Options<Value> }) {
  const choose = ({ currentTarget: { selectedIndex } }: TargetedEvent<HTMLSelectElement>) =>
    onChange(options[selectedIndex]?.[0] as Value);
  return (
    <Field label={label}>
      {(id) => (
        <select id={id} value={String(value)} onChange={choose}>
          {options.map(([option, name]) => (
            <option key={option} value={String(option)}>
              {name}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

interface NumberProps extends Control<number | undefined> {
  /** What applies while it is empty. */
  automatic?: number;
  min: number;
  max: number;
  step?: 'any';
}

export function NumberField({ label, value, automatic, onChange, ...range }: NumberProps) {
  const read = ({ currentTarget: input }: Typing) =>
    input.validity.valid && onChange(input.value === '' ? undefined : input.valueAsNumber);
  return (
    <Field label={label}>
      {(id) => (
        <input
          id={id}
          type="number"
          {...range}
          defaultValue={value}
          placeholder={String(automatic ?? 'Automatic')}
          onInput={read}
        />
      )}
    </Field>
  );
}

export function Checkbox({ label, value, onChange, disabled }: Control<boolean> & { disabled?: boolean }) {
  return (
    <label class="checkbox">
      <input
        type="checkbox"
        checked={value}
        disabled={disabled}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {label}
    </label>
  );
}

/** A name that is edited where it stands, on as many lines as it needs. An empty one is not taken. */
export function NameField({ label, value, onChange }: Control<string>) {
  const field = useRef<HTMLTextAreaElement>(null);
  const [typed, setTyped] = useState<string>();
  useLayoutEffect(() => setTyped(undefined), [value]);
  const commit = () => {
    const name = field.current?.value.replace(/\s*\n\s*/g, ' ').trim();
    setTyped(undefined);
    if (name && name !== value) onChange(name);
  };
  const commitOnEnter = (event: KeyboardEvent) => {
    if (event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    commit();
  };
  return (
    <span class="name" data-text={typed ?? value}>
      <textarea
        ref={field}
        rows={1}
        aria-label={label}
        placeholder="No name"
        value={typed ?? value}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        onKeyDown={commitOnEnter}
        onChange={commit}
      />
    </span>
  );
}

/** For a button that may appear under the pointer between the two clicks of a double click. */
export function SingleClickButton({
  onClick,
  ...rest
}: Omit<ButtonHTMLAttributes<HTMLButtonElement>, 'onClick'> & { onClick(): unknown }) {
  return <button type="button" {...rest} onClick={({ detail }) => detail < 2 && onClick()} />;
}
