import { useRef } from 'hono/jsx/dom';
import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { onRecord } from '../acts/act-dialog.tsx';
import { deleteAct } from '../acts/delete-act.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, mayDelete, viewOn } from '../classes/class-view.ts';
import { gatewayNow } from '../clock.ts';
import { isCurrent, LiveTag, LoadState } from '../live/freshness.tsx';
import { useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { Fact, PageHeading } from '../parts/page.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf } from '../route.ts';
import { RecordBody } from './record-body.tsx';
import { type RecordAddress, watchRecord } from './watch-record.ts';

interface RecordPageProps {
  view: ClassView;
  id: string;
  archived?: boolean;
  begin: BeginAct;
}

export function RecordPage({ view: classView, id, archived, begin }: RecordPageProps): View {
  const address = { records: classView.records, id, archived };
  const live = useLive(async function* (signal) {
    for await (const snapshot of watchRecord(address, signal)) yield { snapshot };
  });
  const snapshot = live.value?.snapshot;
  const record = snapshot?.record;
  const view = record ? viewOn(classView, record) : classView;
  const lastSeen = useRef<ContextRecord | undefined>(undefined);
  if (record) lastSeen.current = record;

  return (
    <div class="stack">
      <PageHeading title={id}>
        {record && archived && (
          <span class="tag" role="status">
            Archived
          </span>
        )}
        {record && !archived && <LiveTag live={live} />}
        {record && (
          <div class="facts">
            {record.parent && (
              <Fact label="Child of">
                <RecordLink className={record.parent.class} id={record.parent.id} /> <code>{record.parent.task}</code>
              </Fact>
            )}
            <Fact label="Created">
              <RelativeTime time={record.created_at} />
            </Fact>
            {record.expires_at && (
              <Fact label={archived ? 'Expired' : 'Expires'}>
                <RelativeTime time={record.expires_at} />
              </Fact>
            )}
            {mayDelete(view) && (
              <Button onClick={() => begin(onRecord(deleteAct(id, archived), record))}>Delete the record</Button>
            )}
          </div>
        )}
      </PageHeading>
      <LoadState live={live} />
      {live.value && !snapshot && <Absence address={address} lastSeen={lastSeen.current ?? undefined} />}
      {snapshot && (
        <div class={isCurrent(live) ? undefined : 'outdated'}>
          <RecordBody
            key={snapshot.record.created_at}
            view={view}
            address={address}
            snapshot={snapshot}
            begin={archived ? undefined : begin}
          />
        </div>
      )}
    </div>
  );
}

function Absence({ address, lastSeen }: { address: RecordAddress; lastSeen: ContextRecord | undefined }): View {
  const { records, id, archived } = address;
  if (archived) return <p class="card empty">The archive has no record with this id.</p>;
  // The gateway's clock is known only to a few seconds.
  const hasExpired = lastSeen?.expires_at && Date.parse(lastSeen.expires_at) < gatewayNow() + 3000;
  const never = 'You can see no live record with this id. It will appear here once it is created.';
  return (
    <p class="card empty" role="status">
      {lastSeen ? (hasExpired ? 'This record has expired.' : 'This record has been deleted.') : never}{' '}
      <a href={hrefOf({ page: 'record', name: records.name, id, archived: true })}>Look in the archive</a>
    </p>
  );
}
