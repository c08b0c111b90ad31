import type { Child } from 'hono/jsx/dom';
import { clockText, dayText, lengthText } from '../format.ts';
import type { View } from '../parts/view.ts';
import type { Interval } from './periods.ts';

const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** The times above the tracks. A day is named where it begins. */
export function Axis({ axis: { from, to } }: { axis: Interval }): View {
  const times = TICKS.map((share) => new Date(from + share * (to - from)).toISOString());
  // The clock would give all ticks the same second.
  const isBrief = to - from < 8000;
  const isLong = !isBrief && dayText(times[0] ?? '') !== dayText(times.at(-1) ?? '');
  return (
    <div class="track-row axis muted">
      <span>{dayText(times[0] ?? '')}</span>
      <span class="axis-times">
        {times.map((time, index) => (
          <span key={TICKS[index]}>
            {isLong && <span>{dayText(time)}</span>}
            {isBrief && index > 0 ? `+${lengthText(Date.parse(time) - from)}` : clockText(time)}
          </span>
        ))}
      </span>
      <span class="length">{lengthText(to - from)}</span>
    </div>
  );
}

interface TrackProps {
  axis: Interval;
  /** Each is drawn where it lies on the axis, and at least as a sliver. */
  marks: (Interval & { look: string })[];
  /** Default: the length of the only mark. */
  length?: string;
  children?: Child;
}

/** One line of a story: what it is about, where it lies in time, and how long it took. */
export function Track({ axis, marks, length, children }: TrackProps): View {
  const shareOf = (time: number): number => Math.min(1, Math.max(0, (time - axis.from) / (axis.to - axis.from || 1)));
  const [first] = marks;
  return (
    <div class="track-row">
      <div class="track-name">{children}</div>
      <span class="track" aria-hidden="true">
        {marks.map(({ from, to, look }, index) => (
          <span
            key={index}
            class={look}
            style={{ '--from': String(shareOf(from)), '--share': String(shareOf(to) - shareOf(from)) }}
          />
        ))}
      </span>
      <span class="length muted">{length ?? (first && lengthText(first.to - first.from))}</span>
    </div>
  );
}
