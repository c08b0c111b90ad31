import { useLayoutEffect, useRef, useState } from 'hono/jsx/dom';
import type { ClassDescription } from '../../../../../clients/typescript/src/index.ts';
import type { View } from '../parts/view.ts';
import type { RecordQuery } from '../route.ts';

interface RecordFiltersProps {
  description: ClassDescription | undefined;
  query: RecordQuery;
  hrefWith(query: RecordQuery): string;
}

export function RecordFilters({ description, query, hrefWith }: RecordFiltersProps): View {
  const prefix = useRef<HTMLInputElement>(null);
  const value = useRef<HTMLInputElement>(null);
  const archived = useRef<HTMLInputElement>(null);
  const [chosen, setChosen] = useState('');
  const where = query.where ?? [];
  const comparable = Object.entries(description?.fields ?? {}).filter(
    ([name, { mode }]) => mode !== 'append' && mode !== 'task' && description?.scopes.read.includes(name),
  );
  const [name, field] = comparable.find(([name]) => name === chosen) ?? comparable[0] ?? [];
  const suggestions = field?.enum ?? (field?.type === 'boolean' ? [true, false] : []);

  // The boxes follow the address, but a refresh of the list must not undo what is being typed.
  useLayoutEffect(() => {
    if (prefix.current) prefix.current.value = query.prefix ?? '';
    if (archived.current) archived.current.checked = query.archived ?? false;
  }, [query.prefix, query.archived]);

  function apply(): void {
    const added = value.current?.value ? [`${name}:${value.current.value}`] : [];
    if (value.current) value.current.value = '';
    location.hash = hrefWith({
      prefix: prefix.current?.value,
      where: [...new Set([...where, ...added])],
      archived: archived.current?.checked,
    });
  }
  function submit(event: Event): void {
    event.preventDefault();
    apply();
  }

  return (
    <form class="filters" aria-label="Filters" onSubmit={submit}>
      <label>
        Id starts with <input ref={prefix} type="text" autocomplete="off" spellcheck={false} />
      </label>
      {name !== undefined && (
        <span class="filter-pair">
          <select aria-label="Field" onChange={(event) => setChosen((event.target as HTMLSelectElement).value)}>
            {comparable.map(([option]) => (
              <option key={option} value={option}>
                {option}
              </option>
            ))}
          </select>
          is
          <input ref={value} type="text" aria-label="Value" list="suggestions" autocomplete="off" spellcheck={false} />
          <datalist id="suggestions">
            {suggestions.map((member) => (
              <option
                key={JSON.stringify(member)}
                value={typeof member === 'string' ? member : JSON.stringify(member)}
              />
            ))}
          </datalist>
        </span>
      )}
      <button type="submit" class="button">
        Filter
      </button>
      <label>
        <input ref={archived} type="checkbox" onClick={apply} /> Archived
      </label>
      {where.map((filter) => (
        <a
          key={filter}
          class="tag accent chip"
          aria-label={`Remove the filter ${filter}`}
          href={hrefWith({ ...query, cursor: undefined, where: where.filter((other) => other !== filter) })}
        >
          <bdi>{filter}</bdi> ×
        </a>
      ))}
    </form>
  );
}
