import { type Child, useEffect, useRef, useState } from 'hono/jsx/dom';
import type { View } from './view.ts';

/** A box that scrolls sideways, also by keyboard, and says so while part of its content is out of sight. */
export function Scroller({ label, children }: { label: string; children?: Child }): View {
  const box = useRef<HTMLDivElement>(null);
  const [overflows, setOverflows] = useState(false);
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const observer = new ResizeObserver(() => setOverflows(element.scrollWidth > element.clientWidth + 1));
    for (const part of [element, ...element.children]) observer.observe(part);
    return () => observer.disconnect();
  }, []);
  return (
    <div>
      <p class="scroll-hint muted small" hidden={!overflows}>
        Scroll sideways for more →
      </p>
      {/* biome-ignore lint/a11y/useSemanticElements: a fieldset is for controls, and this holds none */}
      <div ref={box} class="scroller" role="group" aria-label={label} tabindex={overflows ? 0 : undefined}>
        {children}
      </div>
    </div>
  );
}
