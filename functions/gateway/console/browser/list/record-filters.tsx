import { useLayoutEffect, useRef, useState } from 'hono/jsx/dom';
import { messageOf } from '../../../../../shared/message-of.ts';
import { choicesOf } from '../acts/inputs.tsx';
import { instantOf, zoneName } from '../acts/local-time.ts';
import { textOf } from '../acts/typed-text.ts';
import type { NamedField } from '../classes/class-view.ts';
import { inOwnDirection, timeText } from '../format.ts';
import type { View } from '../parts/view.ts';
import type { Filter, Operator, RecordQuery } from '../route.ts';
import { STATES } from '../task-states.ts';
import { conditionsOf, isYesOrNo, OPERATOR_WORDS, operatorsFor, termOf } from './filter-terms.ts';

interface RecordFiltersProps {
  fields: NamedField[];
  query: RecordQuery;
  hrefWith(query: RecordQuery): string;
}

const chosenIn = (event: Event): string => (event.target as HTMLSelectElement).value;

export function RecordFilters({ fields, query, hrefWith }: RecordFiltersProps): View {
  const prefix = useRef<HTMLInputElement>(null);
  const search = useRef<HTMLInputElement>(null);
  const value = useRef<HTMLInputElement>(null);
  const archived = useRef<HTMLInputElement>(null);
  const [chosen, setChosen] = useState<{ name?: string; op?: string }>({});
  const [problem, setProblem] = useState('');
  const { where = [] } = query;
  const comparable = fields.filter(({ mode }) => mode !== 'append' && !(mode === 'task' && query.archived));
  const field = comparable.find(({ name }) => name === chosen.name) ?? comparable[0];
  const operators = field ? operatorsFor(field, query.archived) : [];
  const op = operators.find((each) => each === chosen.op) ?? operators[0] ?? 'eq';
  const isTime = field?.type === 'time' && !isYesOrNo(op);

  // The boxes follow the address, but a refresh of the list must not undo what is being typed.
  useLayoutEffect(() => {
    if (prefix.current) prefix.current.value = query.prefix ?? '';
    if (search.current) search.current.value = query.search ?? '';
    if (archived.current) archived.current.checked = query.archived ?? false;
  }, [hrefWith(query)]);

  /** Takes the filter that is being typed out of its box. One that is refused stays there. */
  function takeTyped(): Filter[] {
    const box = value.current;
    setProblem('');
    if (!field || !box?.value) return [];
    const filter = { field: field.name, op, text: box.value };
    try {
      if (isTime) filter.text = instantOf(box.value);
      termOf(filter, fields);
    } catch (error) {
      setProblem(messageOf(error));
      return [];
    }
    box.value = '';
    return [filter];
  }

  /** Makes the list agree with the other controls, even if the typed filter was refused. */
  function apply(added: Filter[], order_by = query.order_by): void {
    const unique = new Map([...where, ...added].map((filter) => [JSON.stringify(filter), filter]));
    const next = { prefix: prefix.current?.value, where: [...unique.values()] };
    // The archive has no indexes and no open tasks.
    const isArchivable = ({ field, op }: Filter): boolean =>
      (op === 'eq' || op === 'set') && fields.find(({ name }) => name === field)?.mode !== 'task';
    location.hash = hrefWith(
      archived.current?.checked
        ? { ...next, where: next.where.filter(isArchivable), archived: true }
        : { ...next, search: search.current?.value.trim(), order_by },
    );
  }
  function submit(event: Event): void {
    event.preventDefault();
    apply(takeTyped());
  }
  /** Escape and the box's own button empty it, and submit nothing. */
  function searchEdited(): void {
    if (query.search && search.current?.value === '') apply([]);
  }

  return (
    <form class="filters" aria-label="Filters" onSubmit={submit}>
      {!query.archived && fields.some((each) => each.search) && (
        <label key="search">
          Search{' '}
          <input
            ref={search}
            onInput={searchEdited}
            type="search"
            placeholder="Whole words"
            dir="auto"
            autocomplete="off"
          />
        </label>
      )}
      <label key="prefix">
        Id starts with <input ref={prefix} type="text" dir="auto" autocomplete="off" spellcheck={false} />
      </label>
      {field && (
        <span class="filter-pair">
          <select aria-label="Field" onChange={(event) => setChosen({ name: chosenIn(event) })}>
            {comparable.map(({ name }) => (
              <option key={name} value={name} selected={name === field.name}>
                {name}
              </option>
            ))}
          </select>
          <select aria-label="Comparison" onChange={(event) => setChosen({ name: field.name, op: chosenIn(event) })}>
            {operators.map((each) => (
              <option key={each} value={each} selected={each === op}>
                {OPERATOR_WORDS[each]}
              </option>
            ))}
          </select>
          <input
            ref={value}
            type={isTime ? 'datetime-local' : 'text'}
            step={isTime ? 1 : undefined}
            dir="auto"
            aria-label={isTime ? `Value, in ${zoneName()}` : 'Value'}
            list={isTime ? undefined : 'suggestions'}
            autocomplete="off"
          />
          <datalist id="suggestions">
            {suggestionsFor(field, op).map((text) => (
              <option key={text} value={text} />
            ))}
          </datalist>
        </span>
      )}
      <button type="submit" class="button">
        Filter
      </button>
      {!query.archived && <OrderChoice fields={fields} query={query} onChoose={(order) => apply(takeTyped(), order)} />}
      <label key="archived">
        <input ref={archived} type="checkbox" onClick={() => apply(takeTyped())} /> Archived
      </label>
      {problem && (
        <p key="problem" class="notice bad whole-row" role="alert">
          {problem}
        </p>
      )}
      {where.length > 0 && <Chips fields={fields} query={query} hrefWith={hrefWith} />}
    </form>
  );
}

function suggestionsFor(field: NamedField, op: Operator): readonly string[] {
  if (isYesOrNo(op)) return ['true', 'false'];
  return field.mode === 'task' ? STATES : (choicesOf(field) ?? []).map((choice) => textOf(field.type, choice));
}

function OrderChoice(props: { fields: NamedField[]; query: RecordQuery; onChoose(order: string): void }): View {
  const sortable = props.fields.filter(({ index, type }) => index && type !== 'array' && type !== 'object');
  const orders = [
    { value: '', words: props.query.search ? 'Best match' : 'Id' },
    { value: '-@created', words: 'Newest first' },
    { value: '@created', words: 'Oldest first' },
    { value: '-@updated', words: 'Last changed first' },
    ...sortable.flatMap(({ name }) => [
      { value: `-${name}`, words: `${inOwnDirection(name)}, highest first` },
      { value: name, words: `${inOwnDirection(name)}, lowest first` },
    ]),
  ];
  return (
    <select aria-label="Order" onChange={(event) => props.onChoose(chosenIn(event))}>
      {orders.map(({ value, words }) => (
        <option key={value} value={value} selected={value === (props.query.order_by ?? '')}>
          {value === '' ? `By ${words.toLowerCase()}` : words}
        </option>
      ))}
    </select>
  );
}

function Chips({ fields, query, hrefWith }: RecordFiltersProps): View {
  const { where = [] } = query;
  const without = (filter: Filter): string =>
    hrefWith({ ...query, cursor: undefined, skipped: undefined, where: where.filter((other) => other !== filter) });
  function wordsOf({ field, op, text }: Filter): string {
    const name = inOwnDirection(field);
    if (isYesOrNo(op) && text === 'true') return `${name} ${OPERATOR_WORDS[op]}`;
    if (isYesOrNo(op) && text === 'false') return `${name} ${OPERATOR_WORDS[op].replace('is', 'is not')}`;
    const isTime = fields.find((each) => each.name === field)?.type === 'time' && !Number.isNaN(Date.parse(text));
    return `${name} ${OPERATOR_WORDS[op]} ${isTime ? timeText(text) : inOwnDirection(text)}`;
  }
  return (
    <p class="chips whole-row">
      {conditionsOf(where).map((alternatives, index) => (
        <span key={JSON.stringify(alternatives)}>
          {index > 0 && ' and '}
          <span class={alternatives.length > 1 ? 'any-of' : undefined}>
            {alternatives.map((filter, place) => (
              <span key={filter.text}>
                {place > 0 && ' or '}
                <a class="tag accent chip" aria-label={`Remove the filter ${wordsOf(filter)}`} href={without(filter)}>
                  {wordsOf(filter)} ×
                </a>
              </span>
            ))}
          </span>
        </span>
      ))}
    </p>
  );
}
