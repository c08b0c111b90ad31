import type { ClassClient } from '../../../../../clients/typescript/src/index.ts';
import { type ClassView, mayPause } from '../classes/class-view.ts';
import { inOwnDirection } from '../format.ts';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import { Dialog, type DialogHost, entriesOf } from './dialog.tsx';
import { EvidenceInput } from './inputs.tsx';
import type { BeginAct } from './use-acts.tsx';
import { useSending } from './use-sending.ts';

interface PauseButtonProps {
  view: ClassView;
  task: string;
  isPaused: boolean;
  begin: BeginAct;
}

export function PauseButton({ view, task, isPaused, begin }: PauseButtonProps): View | null {
  if (!mayPause(view, task)) return null;
  const verb = isPaused ? 'Resume' : 'Pause';
  const title = `${verb} ${inOwnDirection(task)} in ${view.records.name}`;
  return (
    <Button label={title} onClick={() => begin((host) => <PauseDialog {...{ host, title, task, isPaused }} />)}>
      {verb}
    </Button>
  );
}

function PauseDialog(props: { host: DialogHost; title: string; task: string; isPaused: boolean }): View {
  const { host, title, task, isPaused } = props;
  const { isSending, problem, keyOf, send } = useSending();

  function confirm(records: ClassClient, form: HTMLFormElement): Promise<boolean> {
    const evidence = entriesOf(form)('evidence').trim() || undefined;
    const options = { evidence, idempotency_key: keyOf([evidence]) };
    return send(() => (isPaused ? records.resume(task, options) : records.pause(task, options)));
  }
  return (
    <Dialog
      host={host}
      title={title}
      confirmLabel={isPaused ? 'Resume the queue' : 'Pause the queue'}
      isSending={isSending}
      outcome={problem ? <p class="notice bad">{problem}</p> : null}
      outcomeKey={problem}
      onConfirm={confirm}
    >
      <p>
        {isPaused
          ? 'Agents can claim its tasks again, as fast as its limits allow.'
          : 'Nothing is claimed until someone resumes it. Jobs that are under way run on.'}
      </p>
      <EvidenceInput label="Reason" />
    </Dialog>
  );
}
