import { isDeepStrictEqual } from 'node:util';
import { BRIEF } from '../support/classes.ts';
import { type Call, callsOf, editionDuring, isOk, nameOf } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const GONE = ['NOT_FOUND'];
const MOST_APPENDS = 40;

/** One record, from its creation to its expiry. Its first entry names it. */
interface Life {
  entries: string[];
  mustBeKept: boolean;
  isOver: boolean;
}

/** The entries in an archived record, or in its history. */
function entriesIn({ reply }: Call): string[] {
  const entries = reply.events?.filter(({ field }) => field === 'entries') ?? reply.fields.entries.entries;
  return entries.map(({ value }) => value);
}

/**
 * An archived record is whole. A client appends to a record until it expires, and then creates its id once more. It
 * reads the archive before the sweep, after the second creation, and when the run is over.
 */
export const archives: Workload = {
  clients: 2,
  start(newClient) {
    const client = newClient();
    const ids: string[] = [];
    async function readArchive(id: string) {
      await client.get('read archive', `${BRIEF}/${id}?archived=true`, GONE);
      await client.get('read archive', `${BRIEF}/${id}/history?archived=true`, GONE);
    }
    async function live(id: string) {
      const entry = () => ({ field: 'entries', value: client.unique() });
      const writes = [entry(), { field: 'kind', value: 'brief' }];
      const { reply } = await client.call('create brief', 'POST', BRIEF, { id, writes });
      await readArchive(id);
      // The premise keeps a try that was lost on its way from landing on the id's next record.
      const premises = [{ field: 'kind', version: reply.fields.kind.version }];
      for (let appends = 0, isLive = true; isLive; appends++) {
        const body = { writes: [entry()], premises };
        // A record shows its last 50 entries.
        const call = await (appends < MOST_APPENDS
          ? client.call('append brief', 'PATCH', `${BRIEF}/${id}`, body, { refusals: GONE })
          : client.get('await expiry', `${BRIEF}/${id}?fields=kind`, GONE));
        isLive = isOk(call);
      }
      await readArchive(id);
    }
    let lives = 0;
    return {
      step() {
        if (lives++ % 2 === 0) ids.push(`${client.name}-${lives}`);
        return live(ids[ids.length - 1]);
      },
      async finish() {
        for (const id of ids) await readArchive(id);
      },
    };
  },

  *check(journal) {
    const livesOf = new Map<string, Life[]>();
    // One client makes all the calls about an id, one after the other.
    for (const call of callsOf(journal, 'create brief', 'append brief', 'await expiry', 'read archive')) {
      const id = call.body?.id ?? call.path.slice(BRIEF.length + 1).split(/[/?]/)[0];
      const lives = livesOf.get(id) ?? [];
      livesOf.set(id, lives);
      if (call.label === 'create brief') {
        lives.push({ entries: [], mustBeKept: editionDuring(journal, call) === 'wide', isOver: false });
      }
      if (call.label !== 'read archive') {
        if (!isOk(call)) lives[lives.length - 1].isOver = true;
        else if (call.body) lives[lives.length - 1].entries.push(call.body.writes[0].value);
        continue;
      }

      const found = isOk(call) ? entriesIn(call) : undefined;
      const index = lives.findIndex(({ entries }) => entries[0] === found?.[0]);
      if (index < lives.findLastIndex(({ mustBeKept, isOver }) => mustBeKept && isOver)) {
        yield `${nameOf(call)} did not find the newest archived record of ${id}`;
      }
      if (!found) continue;
      const hasStart = call.reply.events ? call.reply.events[0]?.action === 'create' : call.reply.fields.kind.value;
      if (!hasStart || !isDeepStrictEqual(found, lives[index]?.entries)) {
        yield `${nameOf(call)} found ${id} with other content than was acknowledged`;
      }
    }
  },
};
