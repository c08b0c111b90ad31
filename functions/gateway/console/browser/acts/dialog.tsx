import { type Child, useRef } from 'hono/jsx/dom';
import type { ClassClient } from '../../../../../clients/typescript/src/index.ts';
import { Button } from '../parts/button.tsx';
import { useDrawn } from '../parts/use-drawn.ts';
import type { View } from '../parts/view.ts';

export interface DialogHost {
  /** Absent while the console asks for another token. The dialog is then out of sight. */
  records: ClassClient | undefined;
  /** `done` is what to tell the person has been done. */
  onClose(done?: string): void;
}

/** Draws the dialog of an act. */
export type Opening = (host: DialogHost) => View;

interface DialogProps {
  host: DialogHost;
  title: string;
  /** Without it there is nothing left to confirm. */
  confirmLabel: string | undefined;
  isDestructive?: boolean;
  /** What has been sent cannot be taken back, so the dialog stays to tell the outcome. */
  isSending: boolean;
  isBarred?: boolean;
  /** It is read out, and brought into view when `outcomeKey` changes. */
  outcome: Child;
  outcomeKey: unknown;
  /** Resolves to true if that is the end of the dialog. */
  onConfirm(records: ClassClient, form: HTMLFormElement): Promise<boolean>;
  children?: Child;
}

export function Dialog({ host, title, confirmLabel, isSending, isBarred, outcomeKey, ...props }: DialogProps): View {
  const dialog = useRef<HTMLDialogElement>(null);
  const { records } = host;
  const isShown = records !== undefined;

  useDrawn(() => (isShown ? dialog.current?.showModal() : dialog.current?.close()), [isShown]);
  useDrawn(() => {
    if (outcomeKey) dialog.current?.querySelector('.outcome')?.scrollIntoView({ block: 'nearest' });
  }, [outcomeKey]);
  useDrawn(() => {
    if (confirmLabel === undefined) dialog.current?.querySelector<HTMLElement>('.choices button')?.focus();
  }, [confirmLabel]);

  /** It does not wait for the `close` event, which comes a frame later, when another act may have begun. */
  function leave(done?: string): void {
    dialog.current?.close();
    host.onClose(done);
  }

  function escaped(event: Event): void {
    event.preventDefault();
    if (!isSending) leave();
  }

  /** A browser closes a dialog at the second Escape, whatever the page says. */
  function reopen(): void {
    if (isShown && dialog.current?.isConnected) dialog.current.showModal();
  }

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (!records || isSending || isBarred || confirmLabel === undefined) return;
    if (await props.onConfirm(records, event.target as HTMLFormElement)) leave(title);
  }

  return (
    <dialog ref={dialog} aria-labelledby="act-title" onCancel={escaped} onClose={reopen}>
      <form class="stack" onSubmit={submit}>
        <h2 id="act-title" tabindex={-1} autofocus>
          {title}
        </h2>
        <div class="stack">{props.children}</div>
        <div role="alert" class="outcome">
          {props.outcome}
        </div>
        <div class="buttons choices">
          <Button look="" onClick={isSending ? undefined : () => leave()}>
            Close
          </Button>
          {confirmLabel !== undefined && (
            <button
              type="submit"
              class={props.isDestructive ? 'button danger' : 'button primary'}
              aria-disabled={isSending || isBarred ? 'true' : undefined}
            >
              {isSending ? 'Sending…' : confirmLabel}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

/** What each control of a form holds now. */
export function entriesOf(form: HTMLFormElement): (name: string) => string {
  const data = new FormData(form);
  return (name) => String(data.get(name) ?? '');
}
