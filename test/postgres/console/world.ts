import type { BrowserContextOptions } from 'playwright-core';
import { inject } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { launchBrowser } from '../../support/browser.ts';
import { classOf, exampleClasses, startGateway } from '../../support/gateway.ts';
import { signedIn } from './console-tab.ts';

export const EVERYTHING = { identities: ['apikey:triager'], read: ['*'], write: ['*'] };

/** A gateway with the example class, and a browser. */
export async function startWorld() {
  const [gateway, browser] = await Promise.all([startGateway(inject('postgresUrl')), launchBrowser()]);
  const examples = await exampleClasses();
  return {
    gateway,
    browser,
    /** Makes these specs, by name, the only classes beside the example. */
    define: (specs: Record<string, object>) =>
      gateway.apply(...examples, ...Object.entries(specs).map(([name, spec]) => classOf(name, spec))),
    agent: (name: string, { worker = '', className = 'incidents' } = {}) =>
      createClient({ url: gateway.url, token: () => gateway.key(name), worker }).class(className),
    view: async (name: string, route = '', options?: BrowserContextOptions) =>
      signedIn(browser, `${gateway.url}/console#${route}`, await gateway.key(name), options),
    stop: () => browser.close().then(gateway.stop),
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;
