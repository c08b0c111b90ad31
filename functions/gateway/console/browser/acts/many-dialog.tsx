import { type Child, useLayoutEffect, useRef, useState } from 'hono/jsx/dom';
import type { ChangedTasks, ClassClient } from '../../../../../clients/typescript/src/index.ts';
import { counted, numberText } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { once } from '../live/sources.ts';
import { type Live, useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import type { View } from '../parts/view.ts';
import { Dialog, type DialogHost, entriesOf, type Opening } from './dialog.tsx';
import { EvidenceInput, ResumeInput } from './inputs.tsx';
import { refusalText, type Sending, useSending } from './use-sending.ts';

const MOST_LISTED = 20;
const PAST = { Retry: 'Retried', Reopen: 'Reopened', Cancel: 'Cancelled' };

export type Verb = keyof typeof PAST;

export interface PartOptions {
  evidence?: string;
  resume?: true;
  cursor?: string;
  idempotency_key: string;
}

/** An act on one task of many records. */
export interface ManyAct {
  verb: Verb;
  title: string;
  /** Says which tasks. */
  which: Child;
  /** Whether they may have saved steps to keep. */
  canResume: boolean;
  count(records: ClassClient, signal: AbortSignal): Promise<number>;
  changePart(records: ClassClient, options: PartOptions): Promise<ChangedTasks>;
  onFinished?(): void;
}

export function onMany(act: ManyAct): Opening {
  return (host) => <ManyDialog host={host} act={act} />;
}

function ManyDialog({ host, act }: { host: DialogHost; act: ManyAct }): View {
  const { verb } = act;
  // Absent until the person has confirmed. Its cursor is null at the end.
  const [progress, setProgress] = useState<Progress | undefined>(undefined);
  const chosen = useRef<Pick<PartOptions, 'evidence' | 'resume'> | undefined>(undefined);
  const stop = useRef(false);
  const sending = useSending();
  const { isSending, keyOf, send } = sending;
  const counting: Live<number | undefined> = useLive(
    once(async (signal) => counting.value ?? (host.records && act.count(host.records, signal))),
    '',
    String(host.records !== undefined),
  );
  const count = counting.value;

  async function confirm(records: ClassClient, form: HTMLFormElement): Promise<boolean> {
    const entered = entriesOf(form);
    chosen.current ??= {
      evidence: entered('evidence').trim() || undefined,
      resume: entered('resume') ? true : undefined,
    };
    stop.current = false;
    let sum = progress ?? { changed: 0, refused: [], cursor: undefined };
    setProgress(sum);
    await send(async () => {
      while (sum.cursor !== null && !stop.current) {
        const { cursor } = sum;
        const part = await act.changePart(records, { ...chosen.current, cursor, idempotency_key: keyOf([cursor]) });
        const refused = [...sum.refused, ...part.refused];
        sum = { changed: sum.changed + part.changed, refused, cursor: part.next_cursor };
        setProgress(sum);
      }
    });
    if (sum.cursor === null) act.onFinished?.();
    return false;
  }

  function askToStop(): void {
    stop.current = true;
  }

  // The dialog goes when the person is signed out, and then nothing more may be sent.
  useLayoutEffect(() => askToStop, []);

  const isFinished = progress?.cursor === null;
  const start = count === undefined ? verb : `${verb} ${counted(count, 'task')}`;
  const outcome = progress && !isSending && (
    <Outcome
      className={host.records?.name ?? ''}
      verb={verb}
      progress={progress}
      count={count ?? 0}
      sending={sending}
    />
  );
  return (
    <Dialog
      host={host}
      title={act.title}
      confirmLabel={isFinished ? undefined : progress ? 'Go on' : start}
      isDestructive={verb === 'Cancel'}
      isSending={isSending}
      isBarred={!count}
      outcome={outcome || null}
      outcomeKey={!isSending && progress}
      onConfirm={confirm}
    >
      <div key="which" class="summaries">
        <p>
          <b>{count === undefined ? 'Counting…' : counted(count, 'task')}</b> in {host.records?.name}
        </p>
        {act.which}
      </div>
      {counting.error !== undefined && <LoadState key="trouble" live={counting} />}
      {progress ? (
        <div key="progress" class="progress">
          <progress aria-label="Progress" max={count} value={isFinished ? count : dealtWith(progress)} />
          <span class="count">
            {numberText(dealtWith(progress))} of {numberText(count ?? 0)}
          </span>
          {isSending && <Button onClick={askToStop}>Stop</Button>}
        </div>
      ) : (
        <Choices key="choices" act={act} />
      )}
    </Dialog>
  );
}

interface Progress extends Omit<ChangedTasks, 'next_cursor'> {
  cursor: string | null | undefined;
}

const dealtWith = ({ changed, refused }: Progress): number => changed + refused.length;

function Choices({ act: { verb, canResume } }: { act: ManyAct }): View {
  return (
    <div class="stack">
      <p>
        {verb === 'Cancel'
          ? 'Holders lose their leases, and open children are cancelled too. Your reason takes the place of any error.'
          : 'They are offered to agents again, with their failures forgotten.'}
      </p>
      {canResume && <ResumeInput />}
      <EvidenceInput label="Reason" />
    </div>
  );
}

interface OutcomeProps {
  className: string;
  verb: Verb;
  progress: Progress;
  count: number;
  sending: Sending;
}

function Outcome({ className, verb, progress, count, sending: { problem, isInDoubt } }: OutcomeProps): View {
  const { changed, refused, cursor } = progress;
  const unmet = count - dealtWith(progress);
  const isWhole = cursor === null && refused.length === 0;
  return (
    <div class={`notice stack ${problem ? 'bad' : isWhole ? 'good' : 'warn'}`}>
      <b>
        {PAST[verb]} {counted(changed, 'task')}
        {cursor === null ? '.' : ' so far. The rest are left until you go on.'}
      </b>
      {problem && <p>{problem}</p>}
      {cursor === null && unmet > 0 && (
        <p>
          {numberText(unmet)}{' '}
          {isInDoubt
            ? 'more may have been changed by the attempt that got no answer.'
            : 'no longer matched by their turn.'}
        </p>
      )}
      {refused.length > 0 && <p>{refused.length === 1 ? '1 was' : `${numberText(refused.length)} were`} left:</p>}
      {refused.length > 0 && (
        <ul class="left">
          {refused.slice(0, MOST_LISTED).map((one) => (
            <li key={one.id}>
              <RecordLink className={className} id={one.id} /> {refusalText(one)}
            </li>
          ))}
          {refused.length > MOST_LISTED && <li>And {counted(refused.length - MOST_LISTED, 'other')}</li>}
        </ul>
      )}
    </div>
  );
}
