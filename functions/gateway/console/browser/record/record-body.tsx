import { type Child, useState } from 'hono/jsx/dom';
import { onRecord } from '../acts/act-dialog.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { editAct, editVerb } from '../acts/write-acts.tsx';
import { type ClassView, writableFields } from '../classes/class-view.ts';
import { Identities, useFirstSeenOrder } from '../parts/agent.tsx';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import { type Selection, Timeline } from '../timeline/timeline.tsx';
import { Approval, approvalFields } from './approvals.tsx';
import { CheckpointList } from './checkpoint-list.tsx';
import { EntryList } from './entry-list.tsx';
import { TaskList } from './task-list.tsx';
import { ValueList } from './value-list.tsx';
import type { RecordAddress, RecordSnapshot } from './watch-record.ts';

interface RecordBodyProps {
  view: ClassView;
  address: RecordAddress;
  snapshot: RecordSnapshot;
  /** Absent where nothing can be changed. */
  begin?: BeginAct;
}

export function RecordBody({ view, address, snapshot, begin }: RecordBodyProps): View {
  const { record, events, reading } = snapshot;
  const identities = useFirstSeenOrder(events.map(({ by }) => by));
  const [selection, select] = useState<Selection | undefined>(undefined);
  const writable = begin ? writableFields(view) : [];

  function editButton(name: string): Child {
    const field = writable.find((each) => each.name === name);
    if (!field) return null;
    const act = editAct(view, field);
    return (
      <Button label={act.title} onClick={() => begin?.(onRecord(act, record))}>
        {editVerb(field)}
      </Button>
    );
  }

  const fields = Object.entries(record.fields).map(([name, state]) => ({ name, state }));
  const lists = fields.filter(({ state }) => state.entries !== undefined);
  const values = [
    ...fields.filter(({ state }) => state.entries === undefined && state.state === undefined),
    ...writable.filter(({ name }) => !Object.hasOwn(record.fields, name)).map(({ name }) => ({ name })),
  ];
  return (
    <Identities.Provider value={identities}>
      <div class="stack">
        {begin &&
          approvalFields(view).map((field) => (
            <Approval key={field.name} record={record} field={field} begin={begin} />
          ))}
        <TaskList view={view} address={address} snapshot={snapshot} begin={begin} />
        <Timeline address={address} snapshot={snapshot} selection={selection} onSelect={select} />
        <div class="columns">
          <div class="stack">
            {values.length > 0 && (
              <ValueList
                address={address}
                reading={reading}
                values={values.map((value) => ({ ...value, editButton: editButton(value.name) }))}
                onShow={(event) => select({ event, reading, isFromElsewhere: true })}
              />
            )}
            {lists.map(({ name, state }) => (
              <EntryList
                key={name}
                reading={reading}
                address={address}
                name={name}
                state={state}
                addButton={editButton(name)}
              />
            ))}
          </div>
          <CheckpointList saved={record.checkpoints} rules={view.description?.checkpoint} />
        </div>
      </div>
    </Identities.Provider>
  );
}
