import type { ComponentChildren } from 'preact';
import { Dialog } from './layout.tsx';

/** The browser checks the fields and calls this, but does not leave the page. */
export const submitting = (handle: (form: HTMLFormElement) => unknown) => (event: SubmitEvent) => {
  event.preventDefault();
  handle(event.currentTarget as HTMLFormElement);
};

interface FormProps {
  title: string;
  /** The name of its main button. */
  action: string;
  children: ComponentChildren;
  /** More buttons. */
  others?: ComponentChildren;
  onSubmit(form: HTMLFormElement): unknown;
  onClose(): void;
}

/** A dialog with fields. */
export function Form({ title, action, children, others, onSubmit, onClose }: FormProps) {
  return (
    <Dialog title={title} onClose={onClose}>
      <form class="stack" onSubmit={submitting(onSubmit)}>
        {children}
        <div class="row end">
          {others}
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" class="primary">
            {action}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
