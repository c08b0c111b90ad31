import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';

export interface Datastore {
  endpoints: string;
  ca?: string;
  cert?: string;
  key?: string;
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

async function transact({ endpoints, ca, cert, key }: Datastore, body: object) {
  const urls = endpoints.split(',');
  const read = (file?: string) => file && readFileSync(file);
  const options = { method: 'POST', ca: read(ca), cert: read(cert), key: read(key) };
  const deadline = Date.now() + 120_000;
  for (let attempt = 0; ; attempt++) {
    const url = `${urls[attempt % urls.length]}/v3/kv/txn`;
    try {
      const transport = url.startsWith('https:') ? https : http;
      const request = transport.request(url, { ...options, signal: AbortSignal.timeout(5000) });
      const [response] = await once(request.end(JSON.stringify(body)), 'response');
      const answer = await json(response);
      if (response.statusCode !== 200) throw new Error(JSON.stringify(answer));
      return answer as { succeeded?: boolean; responses: { response_range: { kvs: { value: string }[] } }[] };
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await delay(100);
    }
  }
}

/** Base64 contents, by the names of k3s's ControlRuntimeBootstrap. */
export type BootstrapFiles = Record<string, string>;

const KEY = base64('/bootstrap/stand-in');
const digestOf = (token: string) => createHash('sha256').update(token).digest('hex');
const put = (token: string, files: BootstrapFiles) => ({
  request_put: { key: KEY, value: base64(JSON.stringify({ token: digestOf(token), files })) },
});

/** As in k3s, the first start stores its keys under the token. Later ones get those, and die with another token. */
export async function bootstrap(datastore: Datastore, token: string, files: BootstrapFiles): Promise<BootstrapFiles> {
  const { succeeded, responses } = await transact(datastore, {
    compare: [{ key: KEY, target: 'CREATE', create_revision: 0 }],
    success: [put(token, files)],
    failure: [{ request_range: { key: KEY } }],
  });
  if (succeeded) return files;
  const stored = JSON.parse(Buffer.from(responses[0].response_range.kvs[0].value, 'base64').toString());
  if (stored.token !== digestOf(token))
    throw new Error('bootstrap data already found and encrypted with different token');
  return stored.files;
}

export async function replaceBootstrap(datastore: Datastore, token: string, files: BootstrapFiles) {
  await transact(datastore, { success: [put(token, files)] });
}
