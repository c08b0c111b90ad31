// The same work, as each interface asks for it. `scale` is 1 for an input of the usual size, and 10 for a large one.
import { randomUUID } from 'node:crypto';

export const FIELDS = {
  data: { type: 'array', mode: 'soft' },
  title: { type: 'string', mode: 'soft', search: true },
  severity: { type: 'integer', mode: 'soft', index: true },
  log: { type: 'append' },
  work: { type: 'task' },
};

/** About 10 KB for each step of the scale, in small objects, which cost more than text does. */
export const rowsOf = (scale: number) =>
  Array.from({ length: 125 * scale }, (_, n) => ({ n, price: n / 8, name: `item number ${n}`, tags: ['new', 'red'] }));

export const batchOf = (scale: number) =>
  Array.from({ length: 25 * scale }, (_, n) => ({
    operation: 'write',
    id: `r${n}`,
    writes: [{ field: 'severity', value: n }],
  }));

export interface Feature {
  /** As HTTP and MCP take it. */
  call(): { operation: string; [input: string]: unknown };
  typescript(records): Promise<unknown>;
  /** An expression of `records`, `rows` and `calls`. */
  python: string;
  command(): { args: string[]; input?: string };
}

export function featuresAt(scale: number): Record<string, Feature> {
  const [rows, calls, limit, id] = [rowsOf(scale), batchOf(scale), 50 * scale, `sized-${scale}`];
  const writes = [{ field: 'data', value: rows }];
  const record = (verb: string, ...args: string[]) => ['record', verb, 'jobs', ...args];
  const writing = (verb: string, id: string) => ({
    args: record(verb, id, '--from-file=data=-'),
    input: JSON.stringify(rows),
  });
  const page = (verb: string, ...args: string[]) => ({ args: record(verb, ...args, `--limit=${limit}`) });
  return {
    create: {
      call: () => ({ operation: 'create_record', id: `z${randomUUID()}`, writes }),
      typescript: (records) => records.create(`z${randomUUID()}`, { data: rows }),
      python: 'records.create(f"z{uuid4()}", {"data": rows})',
      command: () => writing('create', `z${randomUUID()}`),
    },
    write: {
      call: () => ({ operation: 'write', id, writes }),
      typescript: (records) => records.write(id, { data: rows }),
      python: `records.write("${id}", {"data": rows})`,
      command: () => writing('write', id),
    },
    read: {
      call: () => ({ operation: 'get_record', id, fields: ['data'] }),
      typescript: (records) => records.get(id, { fields: ['data'] }),
      python: `records.get("${id}", fields=["data"])`,
      command: () => ({ args: record('get', id, '--fields=data') }),
    },
    batch: {
      call: () => ({ operation: 'batch', calls }),
      typescript: (records) => records.batch(calls),
      python: 'records.batch(calls)',
      command: () => ({ args: record('batch', '-'), input: JSON.stringify(calls) }),
    },
    list: {
      call: () => ({ operation: 'list_records', order_by: 'severity', limit }),
      typescript: (records) => records.list({ order_by: 'severity', limit }),
      python: `records.list(order_by="severity", limit=${limit})`,
      command: () => page('list', '--order-by=severity'),
    },
    search: {
      call: () => ({ operation: 'list_records', search: 'printer', limit }),
      typescript: (records) => records.list({ search: 'printer', limit }),
      python: `records.list(search="printer", limit=${limit})`,
      command: () => page('list', '--search=printer'),
    },
    history: {
      call: () => ({ operation: 'history', id: 'logged', limit }),
      typescript: (records) => records.history('logged', { limit }),
      python: `records.history("logged", limit=${limit})`,
      command: () => page('history', 'logged'),
    },
    feed: {
      call: () => ({ operation: 'class_history', limit }),
      typescript: (records) => records.feed({ limit }),
      python: `records.feed(limit=${limit})`,
      command: () => page('history'),
    },
  };
}

export async function addRecords(records) {
  for (let from = 0; from < 1000; from += 100) {
    const numbers = Array.from({ length: 100 }, (_, index) => from + index);
    await Promise.all(numbers.map((n) => records.create(`r${n}`, { title: `The printer ${n} jams`, severity: n })));
  }
  for (const id of ['logged', 'sized-1', 'sized-10']) await records.create(id);
  const entries = Array.from({ length: 100 }, (_, n) => ({ field: 'log', value: `Looked at tray ${n}.` }));
  for (let call = 0; call < 5; call++) await records.write('logged', entries);
}
