import type { Child } from 'hono/jsx/dom';
import { numberText } from '../format.ts';
import type { View } from './view.ts';

/** A share of a whole. The number that it draws must stand beside it. */
export function Bar({ share, look = '' }: { share: number; look?: string }): View {
  return (
    <span class={`bar ${look}`} aria-hidden="true">
      {share > 0 && <span style={{ width: `${Math.min(1, share) * 100}%` }} />}
    </span>
  );
}

/** How full a limit or a budget is. */
export function Gauge({ value, max, children }: { value: number; max: number; children?: Child }): View {
  const isFull = value >= max;
  return (
    <div class="gauge">
      <span>{children}</span>
      <span class="count">
        <b>{numberText(value)}</b> <span class="muted">of {numberText(max)}</span>
      </span>
      <Bar share={isFull ? 1 : value / max} look={isFull ? 'state-waiting' : 'state-held'} />
    </div>
  );
}
