import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { View } from '../parts/view.ts';
import { type Span, spanAt } from './scan-json.ts';

const AROUND = 60;

/** The part of some typed JSON that the gateway refused. */
export interface Misfit extends Span {
  text: string;
}

/** If the error is about the form's value, marks that control, and selects the part at the error's path. */
export function markMisfit(form: HTMLFormElement, error: unknown): Misfit | undefined {
  const control = form.querySelector<HTMLInputElement | HTMLTextAreaElement>('#act-value');
  const path = hasCode(error, 'INVALID_VALUE') ? error.details.path : undefined;
  control?.setAttribute('aria-invalid', String(path !== undefined));
  if (!control || path === undefined || !control.matches('.json')) return undefined;
  const span = spanAt(control.value, ['writes', 0, 'value'], path);
  if (!span) return undefined;
  control.setSelectionRange(span.start, span.end);
  control.focus();
  return { ...span, text: control.value };
}

export function MisfitExcerpt({ misfit: { text, start, end } }: { misfit: Misfit }): View {
  const linesBefore = text.slice(0, start).split('\n');
  const [marked = '', ...more] = text.slice(start, end).split('\n');
  const isCut = more.length > 0 || marked.length > AROUND;
  return (
    <p class="value json misfit">
      <span class="muted">Line {linesBefore.length}: </span>
      {linesBefore.at(-1)?.trimStart().slice(-AROUND)}
      <mark>{isCut ? `${marked.slice(0, AROUND)}…` : marked}</mark>
      {!isCut && text.slice(end, end + AROUND).split('\n')[0]}
    </p>
  );
}
