import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, mayCancel, mayReopen } from '../classes/class-view.ts';
import { gatewayNow } from '../clock.ts';
import { inOwnDirection } from '../format.ts';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import { FieldSummaries } from '../record/field-summary.tsx';
import { isClosed } from '../task-states.ts';
import { type Act, onRecord } from './act-dialog.tsx';
import { EvidenceInput, ResumeInput } from './inputs.tsx';
import type { BeginAct } from './use-acts.tsx';

interface TaskButtonsProps {
  view: ClassView;
  record: ContextRecord;
  task: string;
  begin: BeginAct;
}

/** What the person's roles allow of these: to cancel an open task, to end its delay, and to reopen a closed one. */
export function TaskButtons({ view, record, task, begin }: TaskButtonsProps): View {
  const state = record.fields[task]?.state;
  const which = `${inOwnDirection(task)} of ${inOwnDirection(record.id)}`;
  const offers: [text: string, act: Act][] = [];
  if (state === 'delayed' && mayReopen(view, task) && !isBeforeStart(view, record, task)) {
    offers.push(['Run now', { ...reopenAct(task, 'Run the task now'), title: `Run now: ${which}` }]);
  }
  if (!isClosed(state) && mayCancel(view, task)) {
    offers.push(['Cancel', { ...cancelAct(task), title: `Cancel ${which}` }]);
  }
  if (isClosed(state) && mayReopen(view, task)) {
    const verb = state === 'failed' ? 'Retry' : 'Reopen';
    offers.push([verb, { ...reopenAct(task, `${verb} the task`), title: `${verb} ${which}` }]);
  }
  return (
    <span class="buttons task-buttons">
      {offers.map(([text, act]) => (
        <Button key={text} label={act.title} onClick={() => begin(onRecord(act, record))}>
          {text}
        </Button>
      ))}
    </span>
  );
}

/** Reopening does not end that delay. A change of the time does. */
function isBeforeStart(view: ClassView, record: ContextRecord, task: string): boolean {
  const start = record.fields[view.description?.fields[task]?.not_before_by ?? '']?.value;
  return typeof start === 'string' && Date.parse(start) > gatewayNow();
}

const versionOf = (seen: ContextRecord, task: string): number => seen.fields[task]?.version ?? 0;

function cancelAct(task: string): Omit<Act, 'title'> {
  return {
    confirmLabel: 'Cancel the task',
    isDestructive: true,
    body: (seen) => (
      <div class="stack">
        <FieldSummaries heading="Until now" record={seen} names={[task]} />
        <p>
          Any holder loses its lease, and is told why. Its open children are cancelled too. Tasks that depend on this
          one stay blocked.
        </p>
        <EvidenceInput label="Reason" />
      </div>
    ),
    run: ({ records, seen, entered, idempotency_key }) =>
      records.cancel(seen.id, task, {
        version: versionOf(seen, task),
        evidence: entered('evidence').trim() || undefined,
        idempotency_key,
      }),
  };
}

function reopenAct(task: string, confirmLabel: string): Omit<Act, 'title'> {
  return {
    confirmLabel,
    body: (seen) => (
      <div class="stack">
        <FieldSummaries heading="Until now" record={seen} names={[task]} />
        <p>It is offered to agents again, with its failures forgotten.</p>
        {seen.fields[task]?.state === 'done' ? (
          <p>It starts afresh, without any saved steps or children.</p>
        ) : (
          <ResumeInput />
        )}
      </div>
    ),
    run: ({ records, seen, entered, idempotency_key }) =>
      records.reopen(seen.id, task, versionOf(seen, task), {
        resume: entered('resume') !== '' || undefined,
        idempotency_key,
      }),
  };
}
