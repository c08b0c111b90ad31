import { type Child, useState } from 'hono/jsx/dom';
import type { ClassClient, ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { type Act, ActDialog } from './act-dialog.tsx';

export type BeginAct = (act: Act, record: ContextRecord) => void;

/** A page has one dialog, which stays while the card or the row that opened it moves or goes. */
export function useActs(records: ClassClient): { begin: BeginAct; dialog: Child } {
  const [open, setOpen] = useState<{ act: Act; record: ContextRecord } | undefined>(undefined);
  const [done, setDone] = useState('');

  function close(isDone: boolean): void {
    setDone(isDone ? `Done: ${open?.act.title}` : '');
    setOpen(undefined);
    // The button that opened the dialog may be about to go, and would take the focus with it.
    if (isDone) document.querySelector<HTMLElement>('h1')?.focus({ preventScroll: true });
  }
  return {
    begin: (act, record) => setOpen({ act, record }),
    dialog: (
      <div class="acts">
        <p class="spoken" aria-live="polite">
          {done}
        </p>
        {open && <ActDialog records={records} {...open} onClose={close} />}
      </div>
    ),
  };
}
