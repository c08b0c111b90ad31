import type { Child } from 'hono/jsx/dom';
import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { titleField } from '../classes/class-view.ts';
import { counted } from '../format.ts';
import { RecordLink } from '../parts/record-link.tsx';
import { ValuePreview } from '../parts/value.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf } from '../route.ts';
import type { Found } from './find-records.ts';

export const MOST_LISTED = 8;

export const isWorthTelling = ({ records, hasMore }: Found): boolean => records.length > 0 || hasMore;

export function FoundCount({ found: { view, records, hasMore, where } }: { found: Found }): View {
  const amount = `${hasMore ? 'At least ' : ''}${counted(records.length, 'record')}`;
  return (
    <span class="buttons small">
      {records.length > 0 ? <span class="tag warn">{amount}</span> : <span class="tag">None among the oldest</span>}
      {(hasMore || records.length > MOST_LISTED) && (
        <a href={hrefOf({ page: 'list', name: view.records.name, query: { where, order_by: '@created' } })}>See all</a>
      )}
    </span>
  );
}

/** The oldest few. `detail` follows each one's name. */
export function FoundRecords({ found, detail }: { found: Found; detail?(record: ContextRecord): Child }): View {
  const { view, records } = found;
  const title = titleField(view) ?? '';
  return (
    <ul class={detail ? 'found detailed' : 'found'}>
      {records.slice(0, MOST_LISTED).map((record) => (
        <li key={record.id}>
          <span class="found-name">
            <RecordLink className={view.records.name} id={record.id} />{' '}
            {record.fields[title]?.value !== undefined && <ValuePreview value={record.fields[title].value} />}
          </span>
          {detail?.(record)}
        </li>
      ))}
    </ul>
  );
}
