import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';
import { type Matching, matchingAct, STATES_FOR, selectionAct, VERBS } from '../acts/many-acts.tsx';
import { type ManyAct, onMany, type Verb } from '../acts/many-dialog.tsx';
import type { BeginAct } from '../acts/use-acts.tsx';
import { type ClassView, mayCancel, mayReopen, readableFields, taskFields, viewOn } from '../classes/class-view.ts';
import { inOwnDirection, numberText } from '../format.ts';
import { Button } from '../parts/button.tsx';
import type { View } from '../parts/view.ts';
import type { RecordQuery } from '../route.ts';
import { STATES } from '../task-states.ts';
import { termOf } from './filter-terms.ts';

export function maySelect(view: ClassView): boolean {
  return taskFields(view).some(({ name }) => mayReopen(view, name));
}

interface SelectionBarProps {
  view: ClassView;
  query: RecordQuery;
  selected: ContextRecord[];
  onClear(): void;
  begin: BeginAct;
}

/** The acts on the selected records or, while there are none, on all that the list's filters choose. */
export function SelectionBar({ view, query, selected, onClear, begin }: SelectionBarProps): View {
  const offers = selected.length > 0 ? selectionOffers(view, selected, onClear) : matchingOffers(view, query);
  return (
    <span class="buttons selection">
      {selected.length > 0 && <b key="count">{numberText(selected.length)} selected</b>}
      {offers.map(([text, act]) => (
        <Button key={text} onClick={() => begin(onMany(act))}>
          {text}
        </Button>
      ))}
      {selected.length > 0 && (
        <Button key="clear" onClick={onClear}>
          Clear the selection
        </Button>
      )}
    </span>
  );
}

type Offer = [text: string, act: ManyAct];

function selectionOffers(view: ClassView, selected: ContextRecord[], onFinished: () => void): Offer[] {
  const suits = (verb: Verb, task: string, record: ContextRecord): boolean =>
    STATES_FOR[verb].some((state) => state === record.fields[task]?.state) &&
    (verb === 'Cancel' ? mayCancel : mayReopen)(viewOn(view, record), task);
  return taskFields(view).flatMap(({ name }) =>
    VERBS.flatMap((verb): Offer[] => {
      const suited = selected.filter((record) => suits(verb, name, record));
      const text = `${verb} ${inOwnDirection(name)} (${numberText(suited.length)})`;
      return suited.length > 0 ? [[text, selectionAct(verb, name, suited, onFinished)]] : [];
    }),
  );
}

/** The gateway changes many tasks of one state, and takes no search for that. */
function matchingOffers(view: ClassView, { where = [], prefix, search }: RecordQuery): Offer[] {
  const ofTasks = where.filter(({ field }) => view.description?.fields[field]?.mode === 'task');
  const [only] = ofTasks;
  const state = STATES.find((each) => each === only?.text);
  if (!only || !state || ofTasks.length > 1 || search || !mayCancel(view, only.field)) return [];
  const terms = where.filter((filter) => filter !== only).map((filter) => termOf(filter, readableFields(view)));
  const matching: Matching = { task: only.field, state, prefix, where: terms.length > 0 ? terms : undefined };
  return VERBS.filter((verb) => STATES_FOR[verb].includes(state)).map((verb) => [
    `${verb} all that match`,
    matchingAct(verb, matching),
  ]);
}
