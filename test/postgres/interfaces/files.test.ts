import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { classOf } from '../../support/gateway.ts';
import { useGateway } from './fixture.ts';

const gateway = useGateway();
const fields = { report: { type: 'file', mode: 'versioned' }, write: { type: 'task' } };
const roles = { agent: { identities: ['apikey:agent'], read: ['*'], write: ['*'], claim: ['*'] } };

beforeAll(() => gateway.apply(classOf('reports', { fields, roles })));

test('the command line uploads and downloads', async () => {
  const reports = gateway.client().class('reports');
  await reports.create('cli');
  const upload = (...args) =>
    gateway.cli(['record', 'upload', 'reports', 'cli', 'report', ...args], { input: 'piped' });
  expect((await upload(gateway.file('a.pdf', '%PDF é'))).stdout).toMatch(/report +\d+ +7 +application\/pdf/);
  const saved = join(gateway.folder, 'saved.pdf');
  await gateway.cli(['record', 'download', 'reports', 'cli', 'report', saved]);
  expect(readFileSync(saved, 'utf8')).toBe('%PDF é');
  expect((await upload('-')).stderr).toContain('--overwrite');
  await upload('-', '--overwrite');
  expect((await gateway.cli(['record', 'download', 'reports', 'cli', 'report'])).stdout).toBe('piped');
});

test('a download starts again if its file is replaced between two parts', async () => {
  const reports = gateway.client().class('reports');
  await reports.create('replaced');
  const { version } = await reports.upload('replaced', 'report', randomBytes(5 * 2 ** 20));
  let requests = 0;
  async function replacing(url, init) {
    if (++requests === 2) await reports.upload('replaced', 'report', 'new', { expected_version: version });
    return fetch(url, init);
  }
  const file = await gateway.client({ fetch: replacing }).class('reports').download('replaced', 'report');
  expect([Buffer.from(file.bytes).toString(), file.size, requests]).toEqual(['new', 3, 3]);
});

test("a claim's upload is fenced", async () => {
  const reports = gateway.client().class('reports');
  await reports.create('fenced');
  await reports.withClaim('fenced', 'write', async (claim) => {
    await claim.release({ done: true });
    await expect(claim.upload('report', 'late')).rejects.toMatchObject({ code: 'LEASE_LOST' });
  });
});
