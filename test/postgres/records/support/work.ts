import { expect } from 'vitest';
import { eventually } from '../../../support/eventually.ts';
import { ok } from './deployments.ts';

export const WORK_FIELDS = {
  priority: { type: 'number', mode: 'soft' },
  needs: { type: 'array', mode: 'soft' },
  amount: { type: 'integer', mode: 'soft' },
  approval: { type: 'string', mode: 'soft', reliesOn: ['amount'] },
  payment: { type: 'string', mode: 'soft', reliesOn: ['approval'] },
  log: { type: 'append' },
  build: { type: 'task', priorityBy: 'priority', dependsOn: 'needs', maxAttempts: 3 },
  review: { type: 'task', after: ['build'] },
};

export const WORK_ROLES = {
  lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['*'], manage: ['*'], delete: true },
  peer: { identities: ['apikey:peer'], read: ['*'], write: ['*'], claim: ['*'] },
  viewer: { identities: ['apikey:viewer'], read: ['review', 'approval'], claim: ['review'] },
};

/** A class with WORK_FIELDS and WORK_ROLES, and the lead's usual calls on it. */
export async function newWorkClass(newClass, spec = {}) {
  const made = await newClass({ fields: WORK_FIELDS, roles: WORK_ROLES, ...spec });
  const { lead } = made;
  const act = (action: string, id: string, body = {}, field = 'build') =>
    lead.post(`/records/${id}/tasks/${field}/${action}`, body);
  const fields = async (id: string) => ok(await lead.get(`/records/${id}`)).fields;

  /** Claims the task, and releases it with `body`. */
  async function attempt(id: string, body: object, field = 'build') {
    const { version } = ok(await act('claim', id, {}, field));
    return ok(await act('release', id, { version, ...body }, field));
  }

  return {
    ...made,
    act,
    attempt,
    fields,
    task: async (id: string, field = 'build') => (await fields(id))[field],
    finish: (id: string, field = 'build') => attempt(id, { done: true }, field),
    /** Claims every task that is ready, and gives their ids in order. */
    async claimAll(body = {}, field = 'build') {
      // A queue that is catching up on a slow machine asks for a retry.
      const response = await eventually(async () => {
        const response = await lead.post(`/tasks/${field}/claim-next`, { limit: 100, ...body });
        expect(response.error?.code).not.toBe('UNAVAILABLE');
        return response;
      });
      return ok(response).claims.map(({ id }) => id);
    },
    /** Without the states that no task is in. */
    async counts(field = 'build') {
      const { counts } = ok(await lead.get(`/tasks/${field}`));
      return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
    },
    /** Claims the task with a lease that ends at once. */
    letLapse: async (id: string) => ok(await act('claim', id, { lease_seconds: 0.000001 })),
  };
}
