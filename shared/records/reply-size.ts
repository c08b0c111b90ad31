import type { RecordView } from './answers.ts';
import { LIMITS } from './limits.ts';
import { Refusal } from './refusal.ts';

/** Room for headers and envelopes. */
const MARGIN = 4096;

/** Whether `json` fits a reply once it has been put in a JSON string `layers` times: by Lambda, and by MCP before. */
export function fitsReply(json: string, layers: number): boolean {
  if (json.length < 1_000_000) return true;
  let encoded = json;
  for (let layer = 0; layer < layers; layer++) encoded = JSON.stringify(encoded);
  return Buffer.byteLength(encoded) <= LIMITS.replyBytes - MARGIN;
}

/** The answer as JSON, shortened until it fits. */
export function replyJson<Answer>(answer: Answer, layers: number, shorten?: (answer: Answer) => void): string {
  for (;;) {
    const json = JSON.stringify(answer);
    if (!shorten || fitsReply(json, layers)) return json;
    shorten(answer);
  }
}

/** Three quarters of the items, and at least one fewer. */
export function shorterLength(length: number): number {
  return Math.floor(length * 0.75);
}

/**
 * Makes a record smaller by one step: older entries go first, then checkpoints' texts, then values. A caller that
 * asked for this one record gets a refusal in place of that last step, since it may be about to overwrite the value.
 */
export function shortenRecord(record: RecordView, mayOmitValues: boolean): void {
  const states = Object.values(record.fields);
  const lists = states.filter((state) => 'entries' in state);
  const list = largest(lists.filter(({ entries }) => entries.length > 1));
  if (list) {
    list.entries = list.entries.slice(-shorterLength(list.entries.length));
    return;
  }
  const checkpoint = largest(Object.values(record.checkpoints).filter(({ sections }) => sections));
  const state = largest(states.filter((state) => 'value' in state || ('entries' in state && state.entries.length > 0)));
  if (checkpoint && (!state || sizeOf(checkpoint) >= sizeOf(state))) {
    delete checkpoint.sections;
    checkpoint.omitted = true;
  } else if (state && 'entries' in state) {
    state.entries = [];
  } else if (state && 'value' in state && mayOmitValues) {
    delete state.value;
    delete state.evidence;
    state.omitted = true;
  } else {
    throw new Refusal('TOO_LARGE', 'The record is larger than one reply may be. Read a part of it with "fields".');
  }
}

function sizeOf(part: unknown): number {
  return JSON.stringify(part).length;
}

function largest<Part>(parts: Part[]): Part | undefined {
  const sizes = parts.map(sizeOf);
  return parts[sizes.indexOf(Math.max(...sizes))];
}
