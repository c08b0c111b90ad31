import type { ClassView } from '../classes/class-view.ts';
import { Card } from '../parts/page.tsx';
import { LocalTime, RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf } from '../route.ts';

export function Schedules({ view: { records, description } }: { view: ClassView }): View | null {
  const schedules = Object.entries(description?.schedules ?? {});
  if (schedules.length === 0) return null;
  return (
    <Card title="Schedules">
      <ul class="rows">
        {schedules.map(([name, { cron, time_zone, next_tick }]) => (
          <li key={name} aria-label={name}>
            <div class="spread">
              <a
                href={hrefOf({
                  page: 'list',
                  name: records.name,
                  query: { prefix: `${name}-`, order_by: '-@created' },
                })}
              >
                {name}
              </a>
              <span class="muted small">
                <code>{cron}</code> in {time_zone}
              </span>
            </div>
            <p class="small">
              Next tick <RelativeTime time={next_tick} />, on <LocalTime time={next_tick} />
            </p>
          </li>
        ))}
      </ul>
    </Card>
  );
}
