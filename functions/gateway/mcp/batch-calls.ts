import { isMapping } from '../../../shared/manifests/key-path.ts';
import { invalidAt } from '../../../shared/records/input-path.ts';
import { readArguments } from './read-arguments.ts';

type Read = (given: unknown) => unknown;

/** Reads each call of a batch as its own tool would. Its arguments are beside `operation`, or under `arguments`. */
export function withBatchCalls(read: Read, tools: ReadonlyMap<string, { read: Read }>): Read {
  function readCall(call: unknown, index: number): unknown {
    if (!isMapping(call)) return call;
    const { operation, arguments: given, ...beside } = call;
    const tool = operation === 'batch' ? undefined : tools.get(String(operation));
    if (!tool) return call;
    const path = ['calls', index, 'arguments'];
    const nested = readArguments({ type: 'object' }, given ?? {}, path);
    if (!isMapping(nested)) throw invalidAt(path, 'must be a JSON object.');
    return { operation, ...(tool.read({ ...nested, ...beside }) as object) };
  }
  return (given) => {
    const input = read(given);
    return isMapping(input) && Array.isArray(input.calls) ? { ...input, calls: input.calls.map(readCall) } : input;
  };
}
