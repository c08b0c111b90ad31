import { type Child, useRef, useState } from 'hono/jsx/dom';
import type { RecordPage } from '../../../../../clients/typescript/src/index.ts';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, readableFields, scopeKey } from '../classes/class-view.ts';
import { numberText } from '../format.ts';
import { fillPage } from '../live/fill-page.ts';
import { isCurrent, LoadState } from '../live/freshness.tsx';
import { onChanges, once, polling } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import { Card } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf, type RecordQuery } from '../route.ts';
import { termOf } from './filter-terms.ts';
import { RecordFilters } from './record-filters.tsx';
import { RecordTable } from './record-table.tsx';
import { maySelect, SelectionBar } from './selection-bar.tsx';
import { useSelection } from './use-selection.ts';

const PAGE_SIZE = 25;

export function RecordList({ view, query, begin }: { view: ClassView; query: RecordQuery; begin: BeginAct }): View {
  const hrefWith = (query: RecordQuery): string => hrefOf({ page: 'list', name: view.records.name, query });
  const load = (signal: AbortSignal): Promise<RecordPage> => loadPage(view, query, signal);
  const hasFeed = view.description && !query.archived;
  const live = useLive(
    hasFeed ? onChanges(view.records, once(load), agesUnheard) : polling(load),
    hrefWith(query) + scopeKey(view),
    // A filter that was refused may suit the fields' new rules.
    JSON.stringify(view.description?.fields),
  );
  const page = live.value;
  const selection = useSelection(hrefWith({ ...query, cursor: undefined, skipped: undefined }), page?.records ?? []);
  const mayAct = !query.archived && maySelect(view);
  const isFiltered = query.prefix || query.search || query.where?.length || query.cursor;

  return (
    <Card title="Records">
      <RecordFilters fields={readableFields(view)} query={query} hrefWith={hrefWith} />
      <Pager page={page} query={query} hrefWith={hrefWith}>
        {mayAct && page && (page.records.length > 0 || selection.records.length > 0) && (
          <SelectionBar
            view={view}
            query={query}
            selected={selection.records}
            onClear={selection.clear}
            begin={begin}
          />
        )}
      </Pager>
      <LoadState live={live} />
      {page && page.records.length > 0 && (
        <div class={isCurrent(live) ? undefined : 'outdated'}>
          <RecordTable
            records={page.records}
            archived={query.archived}
            first={query.where?.map(({ field }) => field) ?? []}
            selection={mayAct ? selection : undefined}
          />
        </div>
      )}
      {page?.records.length === 0 && (
        <p class="empty">
          {isFiltered || page.next_cursor ? 'No record here matches.' : 'There are no records.'}
          {page.next_cursor && ' The next page looks further.'}
        </p>
      )}
    </Card>
  );
}

/** A child's counter may be its parent's, in another class. */
function agesUnheard({ records }: RecordPage): boolean {
  return records.some(({ fields, parent }) =>
    Object.values(fields).some(({ state, counter }) => state === 'delayed' || (counter && parent)),
  );
}

async function loadPage(view: ClassView, query: RecordQuery, signal: AbortSignal): Promise<RecordPage> {
  const { prefix, search, order_by, archived, cursor } = query;
  const where = query.where?.map((filter) => termOf(filter, readableFields(view)));
  return fillPage(view.records, { prefix, search, order_by, archived, cursor, where, limit: PAGE_SIZE, signal });
}

interface PagerProps {
  page: RecordPage | undefined;
  query: RecordQuery;
  hrefWith(query: RecordQuery): string;
  /** It stays in view with the pager. */
  children?: Child;
}

/** It is there while a page loads too, so that the focus stays on the button that was pressed. */
function Pager({ page, query, hrefWith, children }: PagerProps): View {
  const bar = useRef<HTMLElement>(null);
  // A cursor only leads forward, so the way back is remembered. Whoever came by a shared address goes back to the start.
  const [previousOf] = useState(new Map<string, string>());
  const { skipped = 0 } = query;
  const count = page?.records.length ?? 0;
  const known = previousOf.get(hrefWith(query));

  function turnTo(href: string): void {
    location.hash = href;
    const card = bar.current?.parentElement;
    if (card && card.getBoundingClientRect().top < 0) card.scrollIntoView();
  }
  function next(cursor: string): void {
    const href = hrefWith({ ...query, cursor, skipped: skipped + count });
    previousOf.set(href, hrefWith(query));
    turnTo(href);
  }
  const cursor = page?.next_cursor;
  const back = (): void => turnTo(known ?? hrefWith({ ...query, cursor: undefined, skipped: undefined }));
  return (
    <nav ref={bar} class="pages" aria-label="Pages">
      <span class="lead">{children}</span>
      <span class="muted" role="status">
        {count > 0 && `${numberText(skipped + 1)} to ${numberText(skipped + count)}`}
      </span>
      <Button onClick={query.cursor ? back : undefined}>
        {query.cursor && !known ? 'First page' : 'Previous page'}
      </Button>
      <Button onClick={cursor ? () => next(cursor) : undefined}>Next page</Button>
    </nav>
  );
}
