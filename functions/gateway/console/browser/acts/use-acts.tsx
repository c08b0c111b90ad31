import { type Child, useLayoutEffect, useState } from 'hono/jsx/dom';
import { type ClassView, CurrentClass } from '../classes/class-view.ts';
import type { Session } from '../session.ts';
import type { Opening } from './dialog.tsx';

export type BeginAct = (opening: Opening) => void;
export type BeginIn = (view: ClassView) => BeginAct;

interface Begun {
  key: number;
  view: ClassView;
  opening: Opening;
  identity: string | undefined;
}

let begunCount = 0;

/** The console has one dialog. It keeps what was typed whatever becomes of the page under it, or of the token. */
export function useActs(session: Session | undefined): { beginIn: BeginIn; forget(): void; dialog: Child } {
  const [begun, setBegun] = useState<Begun | undefined>(undefined);
  const [done, setDone] = useState('');
  const identity = session?.caller.identity;
  // It shows values that another identity may not read.
  const isAnothers = begun !== undefined && identity !== undefined && begun.identity !== identity;

  useLayoutEffect(() => {
    if (isAnothers) setBegun(undefined);
  }, [isAnothers]);
  useLayoutEffect(() => {
    for (const type of ['pointerdown', 'keydown']) addEventListener(type, () => setDone(''));
  }, []);

  function onClose(what?: string): void {
    setDone(what === undefined ? '' : `Done: ${what}`);
    setBegun(undefined);
  }
  function draw({ key, view, opening }: Begun): Child {
    const records = session?.client.class(view.records.name);
    return (
      <div key={key}>
        <CurrentClass.Provider value={{ ...view, records: records ?? view.records }}>
          {opening({ records, onClose })}
        </CurrentClass.Provider>
      </div>
    );
  }
  return {
    beginIn: (view) => (opening) => setBegun({ key: ++begunCount, view, opening, identity }),
    forget: onClose,
    dialog: (
      <aside key="acts" aria-label="Your acts">
        <div aria-live="polite">{session && done && <p class="notice good floating done">{done}</p>}</div>
        {begun && !isAnothers && draw(begun)}
      </aside>
    ),
  };
}
