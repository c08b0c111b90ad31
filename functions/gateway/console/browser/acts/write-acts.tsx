import type { ContextRecord, FieldState } from '../../../../../clients/typescript/src/index.ts';
import { LIMITS } from '../../../../../shared/records/limits.ts';
import { type ClassView, type NamedField, readableFields } from '../classes/class-view.ts';
import { inOwnDirection, sizeText, valueText } from '../format.ts';
import type { View } from '../parts/view.ts';
import { FieldSummaries } from '../record/field-summary.tsx';
import type { Act, PreparedAct } from './act-dialog.tsx';
import { EvidenceInput, enteredValue, ValueInput } from './inputs.tsx';

const VERBS = new Map<unknown, string>([
  ['approved', 'Approve'],
  ['denied', 'Deny'],
  ['rejected', 'Reject'],
  [true, 'Yes'],
  [false, 'No'],
]);

export function decisionLabel(choice: unknown): string {
  return VERBS.get(choice) ?? `Set to ${inOwnDirection(valueText(choice))}`;
}

function isAddedTo({ mode }: NamedField): boolean {
  return mode === 'append' || mode === 'counter';
}

export function editVerb(field: NamedField): string {
  return field.type === 'file' ? 'Upload' : isAddedTo(field) ? 'Add' : 'Change';
}

export function editAct(view: ClassView, field: NamedField): Act {
  const reliant = readableFields(view).filter(({ relies_on }) => relies_on?.includes(field.name));
  return {
    title: `${isAddedTo(field) ? 'Add to' : editVerb(field)} ${inOwnDirection(field.name)}`,
    confirmLabel: editVerb(field) === 'Change' ? 'Save' : editVerb(field),
    body: (seen) => (
      <div class="stack">
        <Context field={field} seen={seen} />
        {reliant
          .filter(({ name }) => seen.fields[name]?.value !== undefined)
          .map(({ name }) => (
            <p key={name} class="notice warn">
              Saving takes away <bdi>{name}</bdi>, which relies on this value.
            </p>
          ))}
        <ValueInput field={field} current={isAddedTo(field) ? undefined : seen.fields[field.name]?.value} />
        <EvidenceInput label="Evidence" isRequired={field.evidence === 'required'} />
      </div>
    ),
    run: (attempt) =>
      field.type === 'file'
        ? upload(field, attempt)
        : write(field, attempt, enteredValue(field, attempt.entered('value'), attempt.seen.fields[field.name]?.value)),
  };
}

/** Approving or denying is a write of one of the field's choices. */
export function decideAct(field: NamedField, choice: unknown): Act {
  return {
    title: `Set ${inOwnDirection(field.name)} to ${inOwnDirection(valueText(choice))}`,
    confirmLabel: decisionLabel(choice),
    body: (seen) => (
      <div class="stack">
        <Context field={field} seen={seen} />
        <EvidenceInput label="Evidence" isRequired={field.evidence === 'required'} />
      </div>
    ),
    run: (attempt) => write(field, attempt, choice),
  };
}

/** All whose versions the write will carry. */
function Context({ field, seen }: { field: NamedField; seen: ContextRecord }): View {
  return (
    <div class="stack">
      <p class="muted">
        In the record <bdi>{seen.id}</bdi>
      </p>
      {field.description && <p class="value muted">{field.description}</p>}
      {field.relies_on && (
        <FieldSummaries heading="It holds only for these values" record={seen} names={field.relies_on} isWhole />
      )}
      {field.relies_on
        ?.filter((name) => isUnset(seen.fields[name]))
        .map((name) => (
          <p key={name} class="notice warn">
            <bdi>{name}</bdi> is not set. A decision now does not cover the value that it gets.
          </p>
        ))}
      {field.mode !== 'append' && <FieldSummaries heading="Until now" record={seen} names={[field.name]} />}
    </div>
  );
}

function isUnset(state: FieldState | undefined): boolean {
  return state?.value === undefined && state?.state === undefined && !state?.count;
}

/** The versions that the person saw, and their evidence. */
function termsOf(field: NamedField, { seen, entered }: PreparedAct) {
  const versionOf = (name: string): number => seen.fields[name]?.version ?? 0;
  return {
    expected_version: isAddedTo(field) ? undefined : versionOf(field.name),
    evidence: entered('evidence').trim() || undefined,
    premises: field.relies_on?.map((name) => ({ field: name, version: versionOf(name) })),
  };
}

function write(field: NamedField, attempt: PreparedAct, value: unknown): Promise<unknown> {
  const { records, seen, idempotency_key } = attempt;
  const { premises, ...terms } = termsOf(field, attempt);
  const change = field.mode === 'counter' ? { add: Number(value) } : { value };
  return records.write(seen.id, [{ field: field.name, ...change, ...terms }], { premises, idempotency_key });
}

function upload(field: NamedField, attempt: PreparedAct): Promise<unknown> {
  const { records, seen, file, idempotency_key } = attempt;
  if (!file) throw new Error('Choose a file.');
  // A browser reports a refusal that comes while it is still sending as a broken connection.
  if (file.size > LIMITS.fileBytes) {
    throw new Error(`The file has ${sizeText(file.size)}, and a field holds at most ${sizeText(LIMITS.fileBytes)}.`);
  }
  return records.upload(seen.id, field.name, file, { ...termsOf(field, attempt), idempotency_key });
}
