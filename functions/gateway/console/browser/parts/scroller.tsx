import { type Child, useEffect, useRef } from 'hono/jsx/dom';
import type { View } from './view.ts';

/** A box that scrolls sideways, also by keyboard, and says so while part of its content is out of sight. */
export function Scroller({ label, children }: { label: string; children?: Child }): View {
  const box = useRef<HTMLDivElement>(null);
  const hint = useRef<HTMLParagraphElement>(null);
  // Not state: after Hono renders given children a second time, an `svg` among them leaks its namespace to all new elements.
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const observer = new ResizeObserver(() => {
      const overflows = element.scrollWidth > element.clientWidth + 1;
      hint.current?.toggleAttribute('data-shown', overflows);
      element.tabIndex = overflows ? 0 : -1;
    });
    for (const part of [element, ...element.children]) observer.observe(part);
    return () => observer.disconnect();
  }, []);
  return (
    <div>
      <p ref={hint} class="scroll-hint muted small">
        Scroll sideways for more →
      </p>
      {/* biome-ignore lint/a11y/useSemanticElements: a fieldset is for controls, and this holds none */}
      <div ref={box} class="scroller" role="group" aria-label={label}>
        {children}
      </div>
    </div>
  );
}
