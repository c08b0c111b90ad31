import { type Child, useState } from 'hono/jsx/dom';
import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { ClassClient, ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import type { View } from '../parts/view.ts';
import { Changes, type Moved, withMoved } from './changes.tsx';
import { Dialog, type DialogHost, entriesOf, type Opening } from './dialog.tsx';
import { type Misfit, MisfitExcerpt, markMisfit } from './misfit.tsx';
import { useSending } from './use-sending.ts';

export interface PreparedAct {
  records: ClassClient;
  /** The record as the dialog shows it. Every version that the act carries comes from here. */
  seen: ContextRecord;
  /** What a control of the dialog holds. */
  entered(name: string): string;
  /** The file that was chosen, if the dialog takes one. */
  file: File | undefined;
  idempotency_key: string;
}

/** An act on one record. */
export interface Act {
  title: string;
  confirmLabel: string;
  isDestructive?: boolean;
  body(seen: ContextRecord): Child;
  run(attempt: PreparedAct): Promise<unknown>;
}

/** `record` is as it was on screen when the person began. Later changes reach the dialog only as a conflict. */
export function onRecord(act: Act, record: ContextRecord): Opening {
  return (host) => <ActDialog host={host} act={act} record={record} />;
}

function ActDialog({ host, act, record }: { host: DialogHost; act: Act; record: ContextRecord }): View {
  const [seen, setSeen] = useState(record);
  const [conflict, setConflict] = useState<ContextRecord | undefined>(undefined);
  const [misfit, setMisfit] = useState<Misfit | undefined>(undefined);
  const { isSending, problem, keyOf, send } = useSending();

  async function confirm(records: ClassClient, form: HTMLFormElement): Promise<boolean> {
    const file = form.querySelector<HTMLInputElement>('[type=file]')?.files?.[0];
    const idempotency_key = keyOf([seen, ...new FormData(form), file?.name, file?.size, file?.lastModified]);
    let isDone = false;
    setMisfit(markMisfit(form, undefined));
    await send(async () => {
      try {
        await act.run({ records, seen, entered: entriesOf(form), file, idempotency_key });
        isDone = true;
      } catch (error) {
        if (hasCode(error, 'CONFLICT')) return setConflict(await recordAfter(records, error.details.stale ?? []));
        setMisfit(markMisfit(form, error));
        throw error;
      }
    });
    return isDone;
  }

  /** A conflict names a task's new version and not its state, so what moved is read again where it can be. */
  async function recordAfter(records: ClassClient, moved: Moved[]): Promise<ContextRecord> {
    const now = withMoved(seen, moved);
    const fields = moved.map(({ field }) => field);
    const reread = await records.get(seen.id, { fields, partial: true }).catch(() => undefined);
    return { ...now, fields: { ...now.fields, ...reread?.fields } };
  }

  function accept(now: ContextRecord): void {
    setSeen(now);
    setConflict(undefined);
    document.getElementById('act-title')?.focus();
  }

  const outcome = conflict ? (
    <Changes before={seen} now={conflict} onAccept={() => accept(conflict)} />
  ) : (
    problem && (
      <div class="notice bad">
        <p>{problem}</p>
        {misfit && <MisfitExcerpt misfit={misfit} />}
      </div>
    )
  );
  return (
    <Dialog
      host={host}
      title={act.title}
      confirmLabel={act.confirmLabel}
      isDestructive={act.isDestructive}
      isSending={isSending}
      isBarred={conflict !== undefined}
      outcome={outcome || null}
      outcomeKey={conflict ?? problem}
      onConfirm={confirm}
    >
      {act.body(seen)}
    </Dialog>
  );
}
