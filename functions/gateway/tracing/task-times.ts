import type { Success } from '../../../shared/store/calls/outcome.ts';
import type { Judged } from '../calls/attempt.ts';
import { attributesOf } from './trace-calls.ts';
import type { Tracer } from './tracer.ts';

export interface TaskTimeOptions {
  /** Hears how long a task was ready before its claim, and how long it was held before its release. */
  observeTask?: (span: 'waiting' | 'running', labels: { class: string; task: string }, seconds: number) => void;
  tracer?: Tracer;
}

/** For a change that has committed. A retry's answer has no times, so nothing counts twice. */
export function reportTaskTimes({ observeTask, tracer }: TaskTimeOptions, judged: Judged, outcome: Success): void {
  const input = judged.input as { class: string; field: string };
  const labels = { class: input.class, task: input.field };
  if (outcome.held_seconds !== undefined) observeTask?.('running', labels, outcome.held_seconds);
  for (const { id, ready_seconds: seconds, traceparent: parent } of judged.operation.claims?.(outcome.ok) ?? []) {
    if (seconds === undefined) continue;
    observeTask?.('waiting', labels, seconds);
    if (parent === undefined) continue;
    const options = { kind: 'internal', parent, startedAt: Date.now() - seconds * 1000 } as const;
    tracer?.start(`queue ${input.class}/${input.field}`, options).end(() => attributesOf({ ...input, id }));
  }
}
