import { afterAll, beforeAll, inject } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { classOf, startGateway, type TestGateway } from '../../support/gateway.ts';
import { connectBridge, connectHttp } from '../interfaces/mcp-clients.ts';

export const TICKETS = {
  description: 'Requests from customers.',
  fields: {
    status: { type: 'string', mode: 'versioned', enum: ['open', 'closed'], description: 'Where it stands.' },
    severity: { type: 'integer', mode: 'versioned', enum: [1, 2, 3] },
    cause: { type: 'string', mode: 'versioned', evidence: 'required' },
    note: { type: 'string', mode: 'soft' },
    urgent: { type: 'boolean', mode: 'soft' },
    labels: { type: 'object', mode: 'soft' },
    'due date': { type: 'string', mode: 'soft' },
    log: { type: 'append' },
    reply: { type: 'string', mode: 'soft', fencedBy: 'answer' },
    answer: { type: 'task', lease: '300s', description: 'Write to the customer.' },
  },
  roles: {
    agent: {
      identities: ['apikey:agent'],
      description: 'Answers tickets.',
      read: ['*'],
      write: ['*'],
      claim: ['*'],
    },
    viewer: { identities: ['apikey:viewer'], read: ['note'] },
    grader: { identities: ['apikey:grader'], read: ['note'], write: ['severity'] },
  },
  checkpoint: { sections: ['goal', 'next step'] },
};

/** A gateway with the class `tickets` and any others, for one test file. Calls are `apikey:agent`'s unless `as` says. */
export function useWorld(options = {}, otherClasses = {}) {
  const world = {
    gateway: undefined as unknown as TestGateway,
    token: '',
    records: (name = 'tickets', more = {}) =>
      createClient({ url: world.gateway.url, token: world.token, ...more }).class(name),
    async connect({ kind = 'version 1', path = '/mcp', as = 'agent', headers = {}, url = world.gateway.url } = {}) {
      return connectHttp(kind, url, await world.gateway.key(as), headers, path);
    },
    bridge: (flags: string[] = [], env = {}) =>
      connectBridge('version 1', { SLATEPLANE_URL: world.gateway.url, SLATEPLANE_TOKEN: world.token, ...env }, flags),
    task: async (id: string) => (await world.records().get(id)).fields.answer,
    /** Makes a ticket, and gives the arguments that name it and its task. */
    async newTicket(id: string, values = {}) {
      await world.records().create(id, values);
      const record = { class: 'tickets', id };
      return { record, task: { ...record, field: 'answer' } };
    },
  };
  beforeAll(async () => {
    world.gateway = await startGateway(inject('postgresUrl'), options);
    const specs = Object.entries({ tickets: TICKETS, ...otherClasses });
    await world.gateway.apply(...specs.map(([name, spec]) => classOf(name, spec)));
    world.token = await world.gateway.key('agent');
  });
  afterAll(() => world.gateway.stop());
  return world;
}

export const secondsLeft = ({ expires_at }) => (Date.parse(expires_at) - Date.now()) / 1000;
