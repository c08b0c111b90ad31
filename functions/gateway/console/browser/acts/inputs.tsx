import { useState } from 'hono/jsx/dom';
import type { NamedField } from '../classes/class-view.ts';
import { timeText, valueText } from '../format.ts';
import type { View } from '../parts/view.ts';
import { instantOf, localTextOf, zoneName } from './local-time.ts';
import { jsonValue, textOf, typedValue } from './typed-text.ts';

const LABELS: Partial<Record<NamedField['mode'], string>> = {
  append: 'New entry',
  counter: 'Amount to add, which cannot be taken back',
};

export function choicesOf(field: NamedField): unknown[] | undefined {
  return field.enum ?? (field.type === 'boolean' ? [true, false] : undefined);
}

function takesJsonEntries({ mode, schema }: NamedField): boolean {
  return mode === 'append' && schema !== undefined && schema.type !== 'string';
}

/** What the text of a `ValueInput` means. Throws, in words for a person, if it is nothing that the field takes. */
export function enteredValue(field: NamedField, text: string, current: unknown): unknown {
  if (field.type === 'time' && !choicesOf(field)) return instantOf(text, current);
  return takesJsonEntries(field) ? jsonValue(field.name, text) : typedValue(field.name, field.type, text);
}

/** The control named `value`, made from the field's type. It starts at `current`, and then keeps what is typed. */
export function ValueInput({ field, current }: { field: NamedField; current: unknown }): View {
  const [initial] = useState(textOf(field.type, current));
  const choices = choicesOf(field);
  const isJson = field.type === 'object' || field.type === 'array' || takesJsonEntries(field);
  const isOneLine = field.type === 'integer' || field.type === 'number';
  const isTime = field.type === 'time' && !choices;
  const [initialTime] = useState(localTextOf(current));
  const form = isJson ? ', as JSON' : isTime ? `, in ${zoneName()}` : '';
  return (
    <div class="control">
      <label for="act-value">{(LABELS[field.mode] ?? (field.type === 'file' ? 'New file' : 'New value')) + form}</label>
      {choices ? (
        <select id="act-value" name="value">
          {choices.map((choice) => {
            const text = textOf(field.type, choice);
            return (
              <option key={text} value={text} selected={text === initial}>
                {field.type === 'time' ? timeText(text) : valueText(choice)}
              </option>
            );
          })}
        </select>
      ) : field.type === 'file' ? (
        <input id="act-value" type="file" required />
      ) : isTime ? (
        <input id="act-value" name="value" type="datetime-local" step={1} required defaultValue={initialTime} />
      ) : isOneLine ? (
        <input id="act-value" name="value" type="text" autocomplete="off" defaultValue={initial} />
      ) : (
        <textarea
          id="act-value"
          name="value"
          rows={isJson ? 10 : 5}
          dir={isJson ? 'ltr' : 'auto'}
          class={isJson ? 'json' : ''}
        >
          {initial}
        </textarea>
      )}
    </div>
  );
}

/** The control named `resume`, which is empty for a fresh start. */
export function ResumeInput(): View {
  return (
    <fieldset>
      <legend>A job with saved steps or children</legend>
      <label>
        <input type="radio" name="resume" value="true" checked /> Resumes where it stopped
      </label>
      <label>
        <input type="radio" name="resume" value="" /> Starts afresh, and pays for its steps again
      </label>
    </fieldset>
  );
}

/** The control named `evidence`. */
export function EvidenceInput({ label, isRequired }: { label: string; isRequired?: boolean }): View {
  return (
    <div class="control">
      <label for="act-evidence">{isRequired ? label : `${label} (optional)`}</label>
      <textarea id="act-evidence" name="evidence" rows={2} dir="auto" required={isRequired} />
    </div>
  );
}
