import { useLayoutEffect, useState } from 'hono/jsx/dom';
import { gatewayNow } from '../clock.ts';
import { spanText, timeText } from '../format.ts';
import type { View } from './view.ts';

/** Draws the component again as time passes. Negative once the time is past. */
export function useSecondsUntil(time: string, everyMs: number): number {
  const [, setTick] = useState(0);
  useLayoutEffect(() => {
    const timer = setInterval(() => setTick(performance.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return (Date.parse(time) - gatewayNow()) / 1000;
}

export function LocalTime({ time }: { time: string }): View {
  return (
    <time datetime={time} title={time}>
      {timeText(time)}
    </time>
  );
}

export function RelativeTime({ time }: { time: string }): View {
  const seconds = useSecondsUntil(time, 1000);
  const text = seconds > 0 ? `in ${spanText(seconds)}` : `${spanText(-seconds, 1)} ago`;
  return (
    <time datetime={time} title={timeText(time)}>
      {Math.abs(seconds) < 4 ? 'just now' : text}
    </time>
  );
}
