import type { Command } from 'commander';
import { isTransient, refusalOf } from '../../../clients/typescript/src/error.ts';
import { SlateplaneError } from '../../../clients/typescript/src/index.ts';
import type { WireResult } from '../../../clients/typescript/src/requests/coalesce.ts';
import { httpRequestOf } from '../../../clients/typescript/src/requests/http-request.ts';
import { pauseBeforeRetry, send } from '../../../clients/typescript/src/requests/send.ts';
import { DEFAULT_RETRIES, resolveSettings, type Settings } from '../../../clients/typescript/src/requests/settings.ts';
import { isMapping } from '../../../shared/manifests/key-path.ts';
import { type Line, readLines } from '../../../shared/read-lines.ts';
import { parseExactJson } from '../../../shared/records/exact-json.ts';
import { LIMITS } from '../../../shared/records/limits.ts';
import { quote, Refusal } from '../../../shared/records/refusal.ts';
import { openInput } from '../../open-input.ts';
import { showProgress } from '../../terminal.ts';
import { clientOptions, type GatewayFlags, gatewayCommand, HINTS, withClient } from '../gateway-command.ts';
import { notice, print } from '../output.ts';

/** A call is a little longer than its line, and must fit a request. */
const LONGEST_LINE_BYTES = 1_000_000;
const BATCH_BYTES = 250_000;
const KEYS = ['id', 'values', 'done'];
const FORM = 'Each line is one object, such as {"id": "a", "values": {"title": "First"}}.';
const ARRAY = `the file is a JSON array. Make JSON lines of it with: jq -c '.[]'`;

interface ImportFlags extends GatewayFlags {
  evidence?: string;
}

interface Creation {
  line: number;
  fields: string[];
  json: string;
}

interface Tally {
  created: number;
  existed: number;
  refused: number;
}

export function addRecordImport(parent: Command): void {
  gatewayCommand(parent, 'import', 'Create a record for each line of a file. A second run creates nothing twice', [
    'record import incidents incidents.jsonl',
  ])
    .argument('<class>', "the class's name")
    .argument('<file>', 'JSON lines, each {"id": ..., "values": {...}, "done": [TASK]}; - is standard input')
    .option('--evidence <text>', 'what the values rest on')
    .action((className: string, file: string, flags: ImportFlags) =>
      withClient(flags, async (client) => {
        const { scopes } = await client.class(className).describe();
        if (scopes.write.length + scopes.claim.length === 0)
          throw new Error(`you may not create records in ${className}`);
        const tally = await importLines(await openInput(file), className, flags);
        const { created, existed, refused } = tally;
        await print(flags.output, tally, () => [
          `Created ${created}. ${existed} existed already, and ${refused} were refused.`,
        ]);
        if (refused > 0) process.exitCode = 1;
      }),
    );
}

/** One request at a time, so that tasks are queued in the order of the file. */
async function importLines(source: AsyncIterable<Buffer>, className: string, flags: ImportFlags): Promise<Tally> {
  const settings = resolveSettings(clientOptions({ ...flags, retries: DEFAULT_RETRIES }));
  const tally: Tally = { created: 0, existed: 0, refused: 0 };
  let [batch, bytes]: [Creation[], number] = [[], 0];
  let sending: Promise<void> | undefined;
  let isFirst = true;

  function refuse(line: number, problem: string): void {
    tally.refused++;
    showProgress('');
    notice(`line ${line}: ${problem}`);
  }

  async function createAll(creations: Creation[], attempt = 0): Promise<void> {
    const results = await sendCreations(settings, className, creations);
    const left: [Creation, SlateplaneError][] = [];
    for (const [index, creation] of creations.entries()) {
      const error = results[index]?.error && refusalOf(results[index].error);
      if (!error || error.details.was_made) tally.created++;
      else if (error.code === 'ALREADY_EXISTS') tally.existed++;
      else if (isTransient(error)) left.push([creation, error]);
      else refuse(creation.line, explain(error, creation));
    }
    const error = left[0]?.[1];
    if (!error) return;
    if (attempt === DEFAULT_RETRIES) throw error;
    await pauseBeforeRetry(attempt, error);
    await createAll(
      left.map(([creation]) => creation),
      attempt + 1,
    );
  }

  /** The next lines are read while this batch is on its way. */
  async function flush(): Promise<void> {
    await sending;
    if (batch.length > 0) sending = createAll(batch);
    sending?.catch(() => {});
    [batch, bytes] = [[], 0];
  }

  try {
    for await (const lines of readLines(source, LONGEST_LINE_BYTES)) {
      for (const line of lines) {
        if (isFirst && /^\[\s*(\{|$)/.test(line.text)) throw new Error(ARRAY);
        isFirst = false;
        const creation = creationOf(line, flags.evidence);
        if (typeof creation === 'string') {
          refuse(line.number, creation);
          continue;
        }
        const size = Buffer.byteLength(creation.json);
        if (batch.length === LIMITS.batchCalls || bytes + size > BATCH_BYTES) await flush();
        batch.push(creation);
        bytes += size;
      }
    }
    if (isFirst) throw new Error('the file has no records');
    await flush();
    await sending;
  } catch (error) {
    if (tally.created > 0) notice(`Stopped after creating ${tally.created}. Run it again for the rest.`);
    throw error;
  }
  return tally;
}

/** With no idempotency key: an id is created once anyway, and the gateway would keep each answer for a day. */
async function sendCreations(settings: Settings, className: string, creations: Creation[]): Promise<WireResult[]> {
  const body = `{"calls":[${creations.map(({ json }) => json).join(',')}]}`;
  const request = { ...httpRequestOf({ operation: 'batch' }, className), body };
  try {
    return (await send<{ results: WireResult[] }>(settings, request, {})).results;
  } catch (error) {
    // Only a line that is sent alone can be too large for a request.
    if (error instanceof SlateplaneError && error.code === 'TOO_LARGE' && creations.length === 1)
      return [error.toJSON()];
    throw error;
  }
}

/** The call for a line, or else what is wrong with it. */
function creationOf({ number, text, problem }: Line, evidence: string | undefined): Creation | string {
  if (problem) return `It ${problem}`;
  let given: unknown;
  try {
    given = parseExactJson(text);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.message.replace(/^The request/, 'It');
  }
  if (!isMapping(given)) return FORM;
  const unknown = Object.keys(given).find((key) => !KEYS.includes(key));
  if (unknown !== undefined) return `${quote(unknown)} is not a known key. ${FORM}`;
  const { id, values = {}, done } = given;
  if (!isMapping(values)) return `"values" must be an object. ${FORM}`;
  // Tools that export a table write null for a missing value.
  const writes = Object.entries(values).flatMap(([field, value]) => (value === null ? [] : { field, value, evidence }));
  const call = {
    operation: 'create_record',
    id: Number.isSafeInteger(id) ? String(id) : id,
    writes,
    done: done ?? undefined,
  };
  return { line: number, fields: writes.map(({ field }) => field), json: JSON.stringify(call) };
}

/** In the words of the file, which has values where the call has writes. */
function explain({ code, message }: SlateplaneError, { fields }: Creation): string {
  const said = message.replace(/writes\[(\d+)\](\.value|\.field)?/g, (_, index) => `values.${fields[Number(index)]}`);
  return `${code}: ${said}${code === 'EVIDENCE_REQUIRED' ? ` ${HINTS[code]}` : ''}`;
}
