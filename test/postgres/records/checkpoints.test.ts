import { expect, test } from 'vitest';
import { ok, onEveryDeployment, refusal, set } from './support/deployments.ts';

const checkpoint = { required: ['lead', 'peer'], sections: ['goal', 'progress'] };
const sections = { goal: 'restore dns', progress: '' };

onEveryDeployment(({ newClass }) => {
  test("a checkpoint has exactly the class's sections, for a role that the caller holds", async () => {
    const { lead, create } = await newClass({ checkpoint });
    await create('a');
    expect(refusal(await lead.put('/records/a/checkpoints/peer', { sections }))).toBe('403 FORBIDDEN');
    for (const wrong of [{ goal: 'x' }, { ...sections, more: 'x' }, { ...sections, goal: 1 }, [], 'text']) {
      expect((await lead.put('/records/a/checkpoints/lead', { sections: wrong })).status).toBe(400);
    }
    const stale = { sections, premises: [{ field: 'status', version: 7 }] };
    expect(refusal(await lead.put('/records/a/checkpoints/lead', stale))).toBe('409 CONFLICT');
    const saved = ok(await lead.put('/records/a/checkpoints/lead', { sections }));
    expect(saved).toEqual({ by: 'apikey:lead', at: expect.any(String), sections });
    expect(ok(await lead.get('/records/a')).checkpoints).toEqual({ lead: saved });
  });

  test('a class that names no sections takes any, of any name', async () => {
    const { lead, create } = await newClass();
    await create('a');
    ok(await lead.put('/records/a/checkpoints/lead', '{"sections":{"__proto__":"p","constructor":"c"}}'));
    expect((await lead.get('/records/a')).text).toContain('"sections":{"__proto__":"p","constructor":"c"}');
    expect(refusal(await lead.put('/records/a/checkpoints/lead', '{"sections":{"__proto__":1}}'))).toBe(
      '400 INVALID_VALUE',
    );
  });

  test('status cannot become resolved, at creation either, until every required role has one', async () => {
    const { lead, peer, create } = await newClass({ checkpoint });
    const resolve = set('status', 'resolved');
    const required = (missing) => ({ code: 'CHECKPOINT_REQUIRED', missing });
    expect((await lead.post('/records', { id: 'a', ...resolve })).error).toMatchObject(required(['lead', 'peer']));
    await create('a');
    ok(await lead.put('/records/a/checkpoints/lead', { sections }));
    expect((await lead.patch('/records/a', resolve)).error).toMatchObject(required(['peer']));
    ok(await peer.put('/records/a/checkpoints/peer', { sections }));
    ok(await lead.patch('/records/a', resolve));
  });

  test('its text is shown only to those who can read all that its role can', async () => {
    const { lead, peer, viewer, create } = await newClass({ checkpoint });
    await create('a');
    const { by, at } = ok(await lead.put('/records/a/checkpoints/lead', { sections }));
    expect(ok(await peer.get('/records/a')).checkpoints.lead.sections).toEqual(sections);
    expect(ok(await viewer.get('/records/a')).checkpoints).toEqual({ lead: { by, at } });
    const lastEvent = async (caller) => ok(await caller.get('/records/a/history')).events.at(-1);
    expect(await lastEvent(peer)).toMatchObject({ action: 'checkpoint', role: 'lead', value: sections });
    expect(await lastEvent(viewer)).toEqual({ ...(await lastEvent(peer)), value: undefined });
  });
});
