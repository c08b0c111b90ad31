import type { FieldDescription } from '../../../../../clients/typescript/src/index.ts';
import type { ClassView } from '../classes/class-view.ts';
import { inOwnDirection, numberText } from '../format.ts';
import { LoadState } from '../live/freshness.tsx';
import { polling } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { PageButtons, useCursorPages } from '../parts/cursor-pages.tsx';
import { Card } from '../parts/page.tsx';
import { Scroller } from '../parts/scroller.tsx';
import type { View } from '../parts/view.ts';
import type { Filter } from '../route.ts';
import { rateText } from './limits.tsx';
import { StateCells, StateHeaders } from './state-cells.tsx';

const GROUPS_A_PAGE = 25;

export function Groups({ view, task, rules }: { view: ClassView; task: string; rules: FieldDescription }): View {
  const { group_by: field = '', group_limits: { concurrency, rate } = {} } = rules;
  const pages = useCursorPages();
  const { cursor } = pages;
  const live = useLive(
    polling((signal) => view.records.counts(task, { by: 'group', limit: GROUPS_A_PAGE, cursor, signal })),
    cursor,
  );
  const { groups = [], next_cursor: next } = live.value ?? {};
  const hasRate = rate && groups.some(({ recent_claims }) => recent_claims !== undefined);
  const filterOf = (group: unknown): Filter =>
    group === null ? { field, op: 'set', text: 'false' } : { field, op: 'eq', text: String(group) };

  const limits = [
    concurrency === undefined ? [] : `${numberText(concurrency)} held at once`,
    rate ? rateText(rate) : [],
  ];
  const note = (
    <span class="buttons">
      {rules.group_limits && `Each may have ${limits.flat().join(', and ')}`}
      <PageButtons pages={pages} next={next} what="groups" />
    </span>
  );
  return (
    <Card title={`By ${inOwnDirection(field)}`} note={note}>
      <LoadState live={live} />
      {groups.length > 0 && (
        <Scroller label="States">
          <table class="records numbers" aria-label="Groups">
            <thead>
              <tr>
                <th scope="col">Group</th>
                {concurrency !== undefined && <th scope="col">Places taken</th>}
                {hasRate && <th scope="col">Rate used</th>}
                <StateHeaders />
              </tr>
            </thead>
            <tbody>
              {groups.map(({ group, counts, recent_claims = 0 }) => (
                <tr key={JSON.stringify(group)}>
                  <th scope="row">{group === null ? <span class="muted">Not set</span> : <bdi>{group}</bdi>}</th>
                  {concurrency !== undefined && <Fullness value={counts.held} max={concurrency} />}
                  {hasRate && <Fullness value={recent_claims} max={rate.claims} />}
                  <StateCells className={view.records.name} task={task} counts={counts} where={[filterOf(group)]} />
                </tr>
              ))}
            </tbody>
          </table>
        </Scroller>
      )}
    </Card>
  );
}

function Fullness({ value, max }: { value: number; max: number }): View {
  return (
    <td>
      {value >= max && <span class="tag warn">full</span>} {numberText(value)}{' '}
      <span class="muted">of {numberText(max)}</span>
    </td>
  );
}
