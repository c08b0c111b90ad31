import type { HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { counted, numberText } from '../format.ts';
import { LocalTime } from '../parts/time.tsx';
import type { View } from '../parts/view.ts';
import type { Interval } from './periods.ts';
import { Track } from './tracks.tsx';

const MOST_LISTED = 50;

const hasFailed = ({ status, cut_off }: HistoryEvent): boolean => cut_off === true || (status ?? 500) >= 400;

/** A track for each upstream, with a mark for each call. */
export function Calls({ axis, calls }: { axis: Interval; calls: HistoryEvent[] }): View | null {
  if (calls.length === 0) return null;
  const upstreams = [...new Set(calls.map(({ upstream }) => upstream))];
  return (
    <ul aria-label="Calls to upstreams">
      {upstreams.map((name) => (
        <UpstreamCalls key={name} axis={axis} calls={calls.filter(({ upstream }) => upstream === name)} />
      ))}
    </ul>
  );
}

function UpstreamCalls({ axis, calls }: { axis: Interval; calls: HistoryEvent[] }): View {
  const cost = calls.reduce((sum, call) => sum + (call.cost ?? 0), 0);
  const failures = calls.filter(hasFailed).length;
  const marks = calls.map((call) => {
    const at = Date.parse(call.at);
    return { from: at, to: at, look: hasFailed(call) ? 'state-failed' : 'state-held' };
  });
  return (
    <li>
      <details>
        <summary>
          <Track axis={axis} marks={marks} length="">
            {counted(calls.length, 'call')} of <code>{calls[0]?.upstream}</code>{' '}
            <span class="muted">cost {numberText(cost)}</span>{' '}
            {failures > 0 && <span class="tag bad">{failures} failed</span>}
          </Track>
        </summary>
        <ol class="opened" reversed>
          {calls.length > MOST_LISTED && <li class="muted">The last {MOST_LISTED}:</li>}
          {calls
            .slice(-MOST_LISTED)
            .reverse()
            .map(({ version, at, method, path, status, cut_off, cost = 0 }) => (
              <li key={version}>
                <span class="muted">
                  <LocalTime time={at} />
                </span>{' '}
                <code>
                  {method} {path}
                </code>{' '}
                {cut_off ? 'cut off' : (status ?? 'not sent')}, cost {numberText(cost)}
              </li>
            ))}
        </ol>
      </details>
    </li>
  );
}
