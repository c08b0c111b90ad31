import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { ClassClient, ClassDescription } from '../../../../../clients/typescript/src/index.ts';
import { describeClass } from '../describe-class.ts';
import { Identities } from '../parts/agent.tsx';
import { Fact, LoadState, PageHeading } from '../parts/page.tsx';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf } from '../route.ts';
import { Timeline } from '../timeline/timeline.tsx';
import { useLive } from '../use-live.ts';
import { CheckpointList } from './checkpoint-list.tsx';
import { EntryList } from './entry-list.tsx';
import { TaskList } from './task-list.tsx';
import { ValueList } from './value-list.tsx';
import { type RecordSnapshot, watchRecord } from './watch-record.ts';

interface RecordPageProps {
  records: ClassClient;
  id: string;
  archived?: boolean;
}

export function RecordPage({ records, id, archived }: RecordPageProps): View {
  const live = useLive(async function* (signal) {
    const description = await describeClass(records, signal);
    for await (const snapshot of watchRecord(records, id, { archived, signal })) yield { ...snapshot, description };
  });
  const record = live.value?.record;
  const [state, tone] = archived ? ['Archived', ''] : live.error ? ['Reconnecting', 'warn'] : ['Live', 'good live'];

  return (
    <div class="stack">
      <PageHeading title={id}>
        {record && (
          <span class={`tag ${tone}`} role="status">
            {state}
          </span>
        )}
        {record && (
          <div class="facts">
            <Fact label="Created">
              <RelativeTime time={record.created_at} />
            </Fact>
            {record.expires_at && (
              <Fact label={archived ? 'Expired' : 'Expires'}>
                <RelativeTime time={record.expires_at} />
              </Fact>
            )}
          </div>
        )}
      </PageHeading>
      {hasCode(live.error, 'NOT_FOUND') && !archived ? (
        <p class="card empty">
          You can see no live record with this id. It will appear here once it is created.{' '}
          <a href={hrefOf({ page: 'record', name: records.name, id, archived: true })}>Look in the archive</a>
        </p>
      ) : (
        <LoadState live={live} />
      )}
      {live.value && <RecordBody {...live.value} />}
    </div>
  );
}

function RecordBody({ description, ...snapshot }: RecordSnapshot & { description?: ClassDescription }): View {
  const { record, events } = snapshot;
  const fields = Object.entries(record.fields);
  const tasks = fields.filter(([, state]) => state.attempts !== undefined);
  const lists = fields.filter(([, state]) => state.entries !== undefined);
  const values = fields.filter((field) => !tasks.includes(field) && !lists.includes(field));
  return (
    <Identities.Provider value={[...new Set(events.map(({ by }) => by))]}>
      <div class="stack">
        <Timeline {...snapshot} />
        <div class="columns">
          <div class="stack">
            {values.length > 0 && <ValueList values={values} />}
            {lists.map(([name, state]) => (
              <EntryList key={name} name={name} state={state} />
            ))}
          </div>
          <div class="stack">
            {tasks.length > 0 && <TaskList tasks={tasks} events={events} />}
            <CheckpointList saved={record.checkpoints} rules={description?.checkpoint} />
          </div>
        </div>
      </div>
    </Identities.Provider>
  );
}
