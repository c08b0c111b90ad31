import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { onRecord } from '../acts/act-dialog.tsx';
import { choicesOf } from '../acts/inputs.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { decideAct, decisionLabel } from '../acts/write-acts.tsx';
import { type ClassView, type NamedField, writableFields } from '../classes/class-view.ts';
import { Button } from '../parts/button.tsx';
import { Card } from '../parts/page.tsx';
import { ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { FieldSummaries } from './field-summary.tsx';

/** The fields that this person can decide: those with a few choices, which rely on other fields. */
export function approvalFields(view: ClassView): NamedField[] {
  return writableFields(view).filter((field) => field.relies_on !== undefined && choicesOf(field) !== undefined);
}

interface ApprovalProps {
  record: ContextRecord;
  field: NamedField;
  begin: BeginAct;
}

export function Approval({ record, field, begin }: ApprovalProps): View {
  const decided = record.fields[field.name]?.value;
  const note = (
    <span class={decided === undefined ? 'tag warn' : 'tag'}>
      {decided === undefined ? 'Not decided' : <ValuePreview value={decided} />}
    </span>
  );
  return (
    <Card title={`Decide ${field.name}`} note={note}>
      <div class="approval stack">
        {decided === undefined && Boolean(record.fields[field.name]?.version) && (
          <p class="muted">An earlier decision no longer holds. The timeline says why.</p>
        )}
        <FieldSummaries heading="It relies on" record={record} names={field.relies_on ?? []} />
        <div class="buttons">
          {choicesOf(field)?.map((choice, index) => (
            <Button
              key={JSON.stringify(choice)}
              look={index === 0 && decided === undefined ? 'primary' : ''}
              onClick={() => begin(onRecord(decideAct(field, choice), record))}
            >
              {decisionLabel(choice)}
            </Button>
          ))}
        </div>
      </div>
    </Card>
  );
}
