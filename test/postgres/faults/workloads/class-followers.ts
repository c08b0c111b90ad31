import { isDeepStrictEqual } from 'node:util';
import { LASTING } from '../support/classes.ts';
import type { Client } from '../support/client.ts';
import { type Call, callsOf, finalHistory } from '../support/journal.ts';
import type { Workload } from './workload.ts';

const FEED = LASTING.replace(/records$/, 'history');
/** Class edits hide these fields at times, and their events with them. */
const isAlwaysShown = (field = '') => !field.startsWith('extra');

async function listAll(client: Client, label: string) {
  let first: Call | undefined;
  for (let cursor = ''; cursor !== null; ) {
    const page = await client.get(label, `${LASTING}?limit=5&cursor=${cursor}`);
    first ??= page;
    cursor = page.reply.next_cursor;
  }
  return first.reply.history_cursor;
}

/** What a follower can know of each field, by "ID FIELD". */
function summaryOf(records) {
  const states = records.flatMap(({ id, fields }) =>
    Object.entries(fields).map(([field, state]) => ({ id, field, ...(state as { version: number }) })),
  );
  return new Map<string, { version: number; value: unknown; done: boolean }>(
    states
      .filter(({ field, version }) => isAlwaysShown(field) && version > 0)
      .map(({ id, field, version, value, entries, done }) => [
        `${id} ${field}`,
        { version, value: entries ? entries.at(-1).value : value, done: done ?? false },
      ]),
  );
}

/**
 * A follower of a class starts from a list and asks any gateway. It gets every later event once, each record's in
 * order, and what it rebuilds from them is what a fresh list gives.
 */
export const classFollowers: Workload = {
  clients: 2,
  start(newClient) {
    const client = newClient();
    let cursor: string | undefined;
    async function follow(query: string) {
      cursor ??= await listAll(client, 'first list');
      const { reply } = await client.get('follow class', `${FEED}?cursor=${cursor}&${query}`);
      cursor = reply.next_cursor;
      return reply.more;
    }
    return {
      step: () => follow(`wait=0.5&limit=${client.dice.pick([1, 3, 500, 500])}`),
      async finish() {
        while (await follow('limit=500'));
        await listAll(client, 'last list');
      },
    };
  },

  *check(journal) {
    for (const name of new Set(callsOf(journal, 'follow class').map(({ client }) => client))) {
      const replies = (label: string) =>
        callsOf(journal, label).flatMap((call) => (call.client === name ? call.reply : []));
      const listed = (label: string) => replies(label).flatMap(({ records }) => records);
      const events = replies('follow class')
        .flatMap(({ events }) => events)
        .filter(({ action, field }) => action !== 'lapse' && isAlwaysShown(field));

      const known = summaryOf(listed('first list'));
      for (const { id } of listed('last list')) {
        const all = finalHistory(journal, `${LASTING}/${id}`).filter(({ field }) => isAlwaysShown(field));
        if (all.length === 0) continue;
        const seen = events.filter((event) => event.id === id).map(({ version }) => version);
        const isNews = ({ field, version }) => field && version > (known.get(`${id} ${field}`)?.version ?? 0);
        const from = Math.min(seen[0] ?? Infinity, all.find(isNews)?.version ?? Infinity);
        const due = all.map(({ version }) => version).filter((version) => version >= from);
        const at = [...due, undefined].findIndex((version, at) => version !== seen[at]);
        if (at >= 0) yield `${name} got ${seen[at]} of ${id} where its history has ${due[at]}`;
      }

      for (const { id, field, version, value, done = false } of events) {
        const key = `${id} ${field}`;
        if (field && version > (known.get(key)?.version ?? 0)) known.set(key, { version, value, done });
      }
      if (!isDeepStrictEqual(known, summaryOf(listed('last list'))))
        yield `${name} rebuilt another class than a list gives`;
    }
  },
};
