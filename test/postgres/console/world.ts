import type { Browser } from 'playwright-core';
import { test as base, inject } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { launchBrowser } from '../../support/browser.ts';
import { classOf, exampleClasses, startGateway } from '../../support/gateway.ts';
import { signedIn, type TabOptions } from './console-tab.ts';
import { startProxy } from './http-proxy.ts';

export const EVERYTHING = { identities: ['apikey:triager'], read: ['*'], write: ['*'] };

/** A class with every rule of work. `lead` supervises, `builder` claims, and `watcher` only reads. */
export const JOBS = {
  fields: {
    title: { type: 'string', mode: 'soft', search: true },
    priority: { type: 'integer', mode: 'soft', index: true },
    needs: { type: 'array', mode: 'versioned' },
    amount: { type: 'integer', mode: 'versioned', evidence: 'required' },
    spec: { type: 'object', mode: 'versioned' },
    urgent: { type: 'boolean', mode: 'soft' },
    approval: { type: 'string', mode: 'versioned', enum: ['approved', 'denied'], reliesOn: ['amount'] },
    result: { type: 'string', mode: 'soft', fencedBy: 'build' },
    sealed: { type: 'string', mode: 'soft', minIdentityStrength: 'pod-bound' },
    log: { type: 'append' },
    build: { type: 'task', priorityBy: 'priority', dependsOn: 'needs', maxAttempts: 1 },
    review: { type: 'task', after: ['build'] },
  },
  roles: {
    lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], manage: ['build', 'review'], delete: true },
    builder: { identities: ['apikey:builder'], read: ['*'], write: ['amount', 'log'], claim: ['build', 'review'] },
    watcher: { identities: ['apikey:watcher'], read: ['*'] },
  },
};

/** The files that a worker runs share one browser. */
// biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern
export const withBrowser = base.extend('browser', { scope: 'worker' }, async ({}, { onCleanup }) => {
  const browser = await launchBrowser();
  onCleanup(() => browser.close());
  return browser;
});

/** A gateway with the example class. */
export async function startWorld(browser: Browser, classes: Record<string, object> = {}) {
  const gateway = await startGateway(inject('postgresUrl'));
  const examples = await exampleClasses();
  /** Makes these specs, by name, the only classes beside the example and those given at the start. */
  const define = (specs: Record<string, object>) =>
    gateway.apply(...examples, ...Object.entries({ ...classes, ...specs }).map(([name, spec]) => classOf(name, spec)));
  await define({});
  return {
    gateway,
    browser,
    define,
    agent: (name: string, { worker = '', className = 'incidents' } = {}) =>
      createClient({ url: gateway.url, token: () => gateway.key(name), worker }).class(className),
    view: async (name: string, route = '', options?: TabOptions) =>
      signedIn(browser, `${gateway.url}/console#${route}`, await gateway.key(name), options),
    async viewThroughProxy(name: string, route: string, options?: TabOptions) {
      const proxy = await startProxy(gateway.url);
      return {
        proxy,
        page: await signedIn(browser, `${proxy.url}/console#${route}`, await gateway.key(name), options),
      };
    },
    /** Makes the leases on the records of this id run out now. */
    endLeases: (id: string) => gateway.database`
      update slateplane.tasks set lease_until = now(), due_at = now()
      where owner is not null and record_key in (select key from slateplane.records where id = ${id})`,
    stop: gateway.stop,
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;
