import type { ErrorGroups } from '../../../../../clients/typescript/src/index.ts';
import { matchingAct } from '../acts/many-acts.tsx';
import { onMany } from '../acts/many-dialog.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, mayCancel } from '../classes/class-view.ts';
import { numberText } from '../format.ts';
import { Button } from '../parts/button.tsx';
import { RecordLink } from '../parts/record-link.tsx';
import { RelativeTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';

const EXAMPLES = 3;

interface CausesProps {
  view: ClassView;
  task: string;
  groups: ErrorGroups;
  begin: BeginAct;
}

/** The failed tasks of a queue, by their cause. */
export function Causes({ view, task, groups: { errors, more }, begin }: CausesProps): View {
  const verbs = mayCancel(view, task) ? (['Retry', 'Cancel'] as const) : [];
  return (
    <ul class="causes">
      {errors.map(({ error, count, ids, last_at }) => (
        <li key={error}>
          <b class="count">{numberText(count)}</b>
          <div>
            <p class="value json">{error}</p>
            <p class="muted small examples">
              <span>
                Most recently <RelativeTime time={last_at} />
              </span>
              {ids.slice(0, EXAMPLES).map((id) => (
                <RecordLink key={id} className={view.records.name} id={id} />
              ))}
            </p>
          </div>
          <span class="buttons">
            {verbs.map((verb) => (
              <Button
                key={verb}
                label={`${verb} all: ${error}`}
                onClick={() => begin(onMany(matchingAct(verb, { task, state: 'failed', error })))}
              >
                {verb} all
              </Button>
            ))}
          </span>
        </li>
      ))}
      {more && <li class="muted small uncounted">More have failed than are counted here.</li>}
    </ul>
  );
}
