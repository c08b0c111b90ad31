import { createContext } from 'hono/jsx/dom';
import { type Caller, type Client, createClient } from '../../../../clients/typescript/src/index.ts';
import { setClockBy } from './clock.ts';

/** The token is in `client`, and nowhere else. */
export interface Session {
  client: Client;
  caller: Caller;
}

/** For a part of one class's page that reads another class. */
export const CurrentSession = createContext<Session | undefined>(undefined);

/** `onRefused` hears when the gateway stops accepting the token. */
export async function openSession(token: string, onRefused: () => void): Promise<Session> {
  let isOpen = false;
  const client = createClient({
    url: new URL('.', location.href).href,
    token,
    // Pages retry by themselves, and say so meanwhile.
    retries: 0,
    async fetch(url, init) {
      const sentAt = Date.now();
      const response = await fetch(url, init);
      setClockBy(response.headers.get('date'), sentAt, Date.now());
      if (response.status === 401 && isOpen) {
        // Once only, or a late refusal would end the session that follows this one.
        isOpen = false;
        onRefused();
      }
      return response;
    },
  });
  const caller = await client.whoami();
  isOpen = true;
  return { client, caller };
}
