import { useState } from 'hono/jsx/dom';
import { Button } from './button.tsx';
import type { View } from './view.ts';

export interface CursorPages {
  /** Absent on the first page. */
  cursor: string | undefined;
  /** Those of the pages up to this one. A cursor only leads forward, so the way back is remembered. */
  trail: string[];
  setTrail(trail: string[]): void;
}

export function useCursorPages(): CursorPages {
  const [trail, setTrail] = useState<string[]>([]);
  return { cursor: trail.at(-1), trail, setTrail };
}

interface PageButtonsProps {
  pages: CursorPages;
  next: string | null | undefined;
  /** Such as "groups". */
  what: string;
}

export function PageButtons({ pages: { cursor, trail, setTrail }, next, what }: PageButtonsProps): View | null {
  if (!cursor && !next) return null;
  return (
    <span class="buttons">
      <Button onClick={cursor ? () => setTrail(trail.slice(0, -1)) : undefined}>Previous {what}</Button>
      <Button onClick={next ? () => setTrail([...trail, next]) : undefined}>Next {what}</Button>
    </span>
  );
}
