import { type Child, useContext, useState } from 'hono/jsx/dom';
import type { ValueState } from '../../../../../clients/typescript/src/index.ts';
import { CurrentClass } from '../classes/class-view.ts';
import { counted, numberText, valueText } from '../format.ts';
import { Button } from './button.tsx';
import { FileFacts, useFileValue } from './file.tsx';
import { LocalTime } from './time.tsx';
import type { View } from './view.ts';

const FOLDED_LINES = 12;
const FOLDED_LENGTH = 1200;

interface ValueProps {
  value: unknown;
  /** The field whose value it is, if it is one's. */
  field?: string;
  /** For a value that the person is about to vouch for. */
  isWhole?: boolean;
  /** The part of its text to show while it is folded, in place of its start. */
  excerpt?: string;
}

/** A long value is folded, and says so. */
export function Value({ value, field, isWhole, excerpt }: ValueProps): View {
  const [isOpen, setOpen] = useState(false);
  const typed = useTyped(field, value);
  if (typed) return <div>{typed}</div>;
  if (value === '') return <div class="value muted">Empty text</div>;
  const text = valueText(value);
  const lines = text.split('\n');
  const part = excerpt ?? text;
  const start = isWhole ? part : part.split('\n').slice(0, FOLDED_LINES).join('\n').slice(0, FOLDED_LENGTH);
  const isLong = start !== text;
  const shown = isOpen ? text : start + (start.length < part.length ? '…' : '');
  const size = lines.length > FOLDED_LINES ? counted(lines.length, 'line') : counted(text.length, 'character');
  return (
    <div>
      {typeof value === 'string' ? <div class="value">{shown}</div> : <div class="value json">{isolated(shown)}</div>}
      {isLong && <Button onClick={() => setOpen(!isOpen)}>{isOpen ? 'Show less' : `Show all ${size}`}</Button>}
    </div>
  );
}

/** For the types that are not shown as their text. A value from before its field had the type is. */
function useTyped(field: string | undefined, value: unknown): View | undefined {
  const view = useContext(CurrentClass);
  const file = useFileValue(field, value);
  if (file) return <FileFacts file={file} />;
  const type = field === undefined ? undefined : view?.description?.fields[field]?.type;
  const isTime = type === 'time' && typeof value === 'string' && /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value);
  return isTime ? <LocalTime time={value} /> : undefined;
}

export function Counter({ state: { value, max } }: { state: ValueState }): View {
  return (
    <span class="count">
      {numberText(Number(value))}
      {max !== undefined && <span class="muted"> of {numberText(max)}</span>}{' '}
      {max !== undefined && Number(value) >= max && <span class="tag bad">used up</span>}
    </span>
  );
}

/** The start of a value, on one line. */
export function ValuePreview({ value, field }: Pick<ValueProps, 'value' | 'field'>): View {
  const typed = useTyped(field, value);
  if (typed) return typed;
  const text = valueText(value).replace(/\s+/g, ' ');
  const start = text.length > 200 ? `${text.slice(0, 200)}…` : text;
  if (typeof value === 'string') return <bdi title={start}>{start}</bdi>;
  return (
    <bdi dir="ltr" title={start}>
      {isolated(start)}
    </bdi>
  );
}

/** Gives each JSON string its own direction, so that a right-to-left one does not swap places with its neighbours. */
function isolated(json: string): Child[] {
  return json.split(/("(?:[^"\\]|\\.)*"?)/).map((part, index) => {
    const isString = index % 2 === 1;
    return isString && /[^ -~]/.test(part) ? <bdi key={index}>{part}</bdi> : part;
  });
}

export function Evidence({ text, label = 'Evidence' }: { text: string | undefined; label?: string }): View | null {
  if (text === undefined) return null;
  return (
    <div class="evidence">
      <span class="label">{label}</span> <Value value={text} />
    </div>
  );
}

/** The text of a checkpoint. */
export function Sections({ sections }: { sections: object }): View {
  return (
    <dl>
      {Object.entries(sections).map(([name, text]) => (
        <div key={name}>
          <dt>
            <bdi>{name}</bdi>
          </dt>
          <dd>
            <Value value={text} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
