import { useRef } from 'hono/jsx/dom';
import { type ClassView, readableFields } from '../classes/class-view.ts';
import { useDrawn } from '../parts/use-drawn.ts';
import type { View } from '../parts/view.ts';
import { type FeedQuery, hrefOf } from '../route.ts';

export function FeedFilters({ view, query }: { view: ClassView; query: FeedQuery }): View {
  const prefix = useRef<HTMLInputElement>(null);
  const field = useRef<HTMLSelectElement>(null);
  // The controls follow the address, but a new event must not undo what is being typed.
  useDrawn(() => {
    if (prefix.current) prefix.current.value = query.prefix ?? '';
    if (field.current) field.current.value = query.field ?? '';
  }, [query.prefix, query.field]);

  function apply(event: Event): void {
    event.preventDefault();
    const chosen = { prefix: prefix.current?.value, field: field.current?.value };
    location.hash = hrefOf({ page: 'activity', name: view.records.name, query: chosen });
  }
  return (
    <form class="filters" aria-label="Filters" onSubmit={apply}>
      <label>
        Id starts with <input ref={prefix} type="text" dir="auto" autocomplete="off" spellcheck={false} />
      </label>
      <select ref={field} aria-label="Field" onChange={apply}>
        <option value="">Every field</option>
        {readableFields(view).map(({ name }) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
      <button type="submit" class="button">
        Filter
      </button>
    </form>
  );
}
