// The admin's access to the API, for the rig's own programs. Each is run as `PROGRAM STATE_DIR API_PORT ...`.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';

export const [stateDir, apiPort] = process.argv.slice(2);
const [ca, cert, key] = ['ca.crt', 'admin.crt', 'admin.key'].map((file) => readFileSync(`${stateDir}/pki/${file}`));

export async function call(method: string, path: string, body?: object): Promise<IncomingMessage> {
  const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
  const sent = request(`https://127.0.0.1:${apiPort}/${path}`, { method, headers, ca, cert, key });
  const [response] = await once(sent.end(body && JSON.stringify(body)), 'response');
  if (response.statusCode >= 400 && ![404, 409].includes(response.statusCode)) {
    throw new Error(`${method} ${path}: ${response.resume().statusCode}`);
  }
  return method === 'GET' ? response : response.resume();
}

interface Follower<T> {
  /** Kept equal to the API's objects, by uid. */
  objects?: Map<string, T>;
  /** Called for each object that is listed, added or modified. */
  changed?(object: T): Promise<void>;
  /** Called after each list and each event. */
  updated?(): void;
}

/** Lists and watches for ever. After any failure it starts again with a list. */
export async function follow<T>(path: string, { objects, changed, updated }: Follower<T>) {
  for (; ; await delay(1000)) {
    try {
      const { items, metadata } = await json(await call('GET', path));
      objects?.clear();
      for (const item of items) objects?.set(item.metadata.uid, item);
      updated?.();
      for (const item of items) await changed?.(item);

      const events = await call('GET', `${path}?watch=1&resourceVersion=${metadata.resourceVersion}`);
      for await (const line of createInterface(events)) {
        const { type, object } = JSON.parse(line);
        if (type === 'ERROR') break;
        if (type === 'DELETED') objects?.delete(object.metadata.uid);
        else objects?.set(object.metadata.uid, object);
        updated?.();
        if (type !== 'DELETED') await changed?.(object);
      }
    } catch (error) {
      console.error(error);
    }
  }
}
