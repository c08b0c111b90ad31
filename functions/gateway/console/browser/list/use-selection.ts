import { useState } from 'hono/jsx/dom';
import type { ContextRecord } from '../../../../../clients/typescript/src/index.ts';

export interface Selection {
  /** Each as the person last saw it. */
  records: ContextRecord[];
  has(id: string): boolean;
  set(records: ContextRecord[], isSelected: boolean): void;
  clear(): void;
}

/** It lasts over the pages of one list, and ends when `list` changes. `shown` are the records on screen. */
export function useSelection(list: string, shown: ContextRecord[]): Selection {
  const [kept, setKept] = useState({ list, byId: new Map<string, ContextRecord>() });
  const { byId } = kept;
  if (kept.list !== list) {
    kept.list = list;
    byId.clear();
  }
  for (const record of shown) if (byId.has(record.id)) byId.set(record.id, record);
  return {
    records: [...byId.values()],
    has: (id) => byId.has(id),
    set(records, isSelected) {
      for (const record of records) {
        if (isSelected) byId.set(record.id, record);
        else byId.delete(record.id);
      }
      setKept({ list, byId });
    },
    clear: () => setKept({ list, byId: new Map() }),
  };
}
