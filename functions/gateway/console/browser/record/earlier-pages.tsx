import { useState } from 'hono/jsx/dom';
import type { HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { once } from '../live/sources.ts';
import { type Live, useLive } from '../live/use-live.ts';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import { eventsBefore, type RecordAddress } from './watch-record.ts';

export interface EarlierPages {
  /** Absent while the newest events are shown. */
  page?: Live<HistoryEvent[]>;
  /** The version before which each page ends, from the latest page to the one that is shown. */
  trail: number[];
  setTrail(trail: number[]): void;
}

/** Pages back through a record's history, or one field's. */
export function useEarlierPages(
  address: RecordAddress,
  options: { field?: string; limit?: number } = {},
): EarlierPages {
  const [trail, setTrail] = useState<number[]>([]);
  const before = trail.at(-1);
  const page = useLive(
    once(async (signal) => (before === undefined ? [] : eventsBefore(address, { ...options, before, signal }))),
    String(before),
  );
  return { page: before === undefined ? undefined : page, trail, setTrail };
}

interface EarlierButtonsProps {
  pages: EarlierPages;
  /** Such as "events". */
  what: string;
  /** The oldest version shown, if there may be older ones. */
  oldest: number | undefined;
}

export function EarlierButtons({ pages: { trail, setTrail }, what, oldest }: EarlierButtonsProps): View | null {
  if (trail.length === 0 && oldest === undefined) return null;
  return (
    <span class="buttons">
      <Button onClick={oldest === undefined ? undefined : () => setTrail([...trail, oldest])}>Earlier {what}</Button>
      <Button onClick={trail.length > 0 ? () => setTrail(trail.slice(0, -1)) : undefined}>Later {what}</Button>
    </span>
  );
}
