import { setFlagsFromString } from 'node:v8';

const HEAP_GROWTH_PERCENT = 25;

/** By itself V8 lets the heap grow to four times what is live before it collects. */
export function limitHeapGrowth(): void {
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT}`);
}
