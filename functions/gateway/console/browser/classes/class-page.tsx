import type { ClassClient, RecordPage } from '../../../../../clients/typescript/src/index.ts';
import { describeClass } from '../describe-class.ts';
import { counted } from '../format.ts';
import { Card, LoadState, PageHeading } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf, type RecordQuery } from '../route.ts';
import { polling, useLive } from '../use-live.ts';
import { AccessGrid } from './access-grid.tsx';
import { ClassFacts } from './class-facts.tsx';
import { RecordFilters } from './record-filters.tsx';
import { RecordTable } from './record-table.tsx';

const PAGE_SIZE = 25;

export function ClassPage({ records, query }: { records: ClassClient; query: RecordQuery }): View {
  const hrefWith = (query: RecordQuery): string => hrefOf({ page: 'class', name: records.name, query });
  const description = useLive(polling((signal) => describeClass(records, signal))).value;
  const live = useLive(
    polling((signal) => listRecords(records, query, signal)),
    hrefWith(query),
  );
  const page = live.value;
  const isFiltered = query.prefix || query.where?.length || query.cursor;

  return (
    <div class="stack">
      <PageHeading title={records.name}>{description && <ClassFacts description={description} />}</PageHeading>
      <Card title="Records" note={page && <span role="status">{counted(page.records.length, 'record')} shown</span>}>
        <RecordFilters description={description} query={query} hrefWith={hrefWith} />
        <LoadState live={live} />
        {page && page.records.length > 0 && <RecordTable records={page.records} archived={query.archived} />}
        {page?.records.length === 0 && (
          <p class="empty">{isFiltered || page.next_cursor ? 'No record here matches.' : 'There are no records.'}</p>
        )}
        {(query.cursor || page?.next_cursor) && (
          <nav class="pages" aria-label="Pages">
            {query.cursor && (
              <a class="button" href={hrefWith({ ...query, cursor: undefined })}>
                First page
              </a>
            )}
            {page?.next_cursor && (
              <a class="button" href={hrefWith({ ...query, cursor: page.next_cursor })}>
                Next page
              </a>
            )}
          </nav>
        )}
      </Card>
      {description && (
        <Card title="Access" note="Who may do what to the fields in your own scopes">
          <AccessGrid description={description} />
        </Card>
      )}
    </div>
  );
}

function listRecords(records: ClassClient, query: RecordQuery, signal: AbortSignal): Promise<RecordPage> {
  // The client joins the two halves again, and the gateway gives the text its field's type.
  const where = query.where?.map((filter) => {
    const [field = '', ...value] = filter.split(':');
    return { field, value: value.join(':') };
  });
  return records.list({ ...query, where, limit: PAGE_SIZE, signal });
}
