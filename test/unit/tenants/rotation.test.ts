import { createPublicKey } from 'node:crypto';
import events from 'node:events';
import { connect, createServer } from 'node:tls';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { KubeError } from '../../../controller/kube/client/kube-error.ts';
import { decode, type SecretData } from '../../../controller/kube/objects/secret-data.ts';
import { endOfGrant } from '../../../controller/tenants/access/grants.ts';
import { bootstrapFiles } from '../../../controller/tenants/control-plane/k3s/hand-over-keys.ts';
import { certificatesIn, createAuthority, isPair } from '../../../controller/tenants/pki/certificates.ts';
import { encryptionConfiguration } from '../../../controller/tenants/pki/encryption.ts';
import {
  AUTHORITIES,
  createPki,
  issueLeaf,
  keySetsOf,
  pairData,
  pairOf,
  trustOf,
  unusablePkiKeys,
} from '../../../controller/tenants/pki/pki.ts';
import { askedOf } from '../../../controller/tenants/rotation/request.ts';
import { rewriteSecrets } from '../../../controller/tenants/rotation/rewrite-secrets.ts';
import {
  areSecretsEncrypted,
  nextStep,
  PATIENCE_MS,
  rotationIn,
  signingKeySet,
  withRotation,
} from '../../../controller/tenants/rotation/stages.ts';
import { eventually } from '../../support/eventually.ts';
import { tenantWith } from './fixtures.ts';

const STAGES = ['Trusting', 'Switching', 'Renewing', 'Overlap', 'Retiring', 'Done'];
const START = Date.parse('2027-01-01T00:00:00Z');
const at = (ms: number) => new Date(START + ms);
const inStage = (stage: string, rest = {}) => ({
  ...{ request: 'a', stage, since: '2027-01-01T00:00:00Z', overlapSeconds: 3600, isRewritten: true },
  ...rest,
});

describe('the stages', () => {
  const perhaps = fc.option(fc.constant('not yet'), { nil: undefined });
  const moment = fc.record({
    laterMs: fc.constantFrom(0, 1000, PATIENCE_MS, 3_600_000),
    notRolledOut: perhaps,
    notPublished: perhaps,
    notRenewed: perhaps,
    notRewritten: perhaps,
  });

  test('come in order, change no key under servers that lag, keep the overlap, and end once all is well', () => {
    const property = fc.property(fc.nat(7200), fc.array(moment, { maxLength: 40 }), (overlapSeconds, moments) => {
      const allWell = Array(12).fill({ laterMs: 7_200_000 });
      let [rotation, ms, wasRewritten] = [undefined, 0, false];
      for (const { laterMs, ...seen } of [...moments, ...allWell]) {
        ms += laterMs;
        const request = rotation ? undefined : { id: 'a', overlapSeconds };
        const { next } = nextStep(rotation, { ...seen, now: at(ms), request }) ?? {};
        wasRewritten ||= STAGES.indexOf(rotation?.stage) >= 2 && !seen.notRewritten;
        if (!next) continue;
        expect(!next.isRewritten || wasRewritten).toBe(true);
        if (next.stage !== rotation?.stage) {
          expect(STAGES.indexOf(next.stage)).toBe(STAGES.indexOf(rotation?.stage) + 1);
          if (next.stage !== 'Overlap') expect(seen.notRolledOut).toBeUndefined();
          if (next.stage === 'Retiring')
            expect(START + ms).toBeGreaterThanOrEqual(Date.parse(rotation.since) + overlapSeconds * 1000);
          if (next.stage === 'Done') expect([next.isRewritten, seen.notPublished]).toEqual([true, undefined]);
        }
        rotation = next;
      }
      expect(rotation.stage).toBe('Done');
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test.each([
    ['Trusting', 'notPublished', 'Switching'],
    ['Renewing', 'notRenewed', 'Overlap'],
    ['Renewing', 'notRewritten', 'Overlap'],
  ])('%s waits while %s, but not for ever', (stage, problem, next) => {
    const rotation = inStage(stage, { isRewritten: problem !== 'notRewritten' });
    expect(nextStep(rotation, { now: at(PATIENCE_MS - 1), [problem]: 'why' })).toEqual({ waitingFor: 'why' });
    expect(nextStep(rotation, { now: at(PATIENCE_MS), [problem]: 'why' }).next.stage).toBe(next);
  });

  test('an overlap can be cut short, and not made longer', () => {
    const rotation = inStage('Overlap', { overlapEnds: '2027-01-01T01:00:00Z' });
    expect(nextStep(rotation, { now: at(1000), overlapSeconds: 7200 })).toMatchObject({ untilMs: 3_599_000 });
    const { next } = nextStep(rotation, { now: at(1000), overlapSeconds: 0 });
    expect(nextStep(next, { now: at(1000) }).next.stage).toBe('Retiring');
  });

  test('a Secret that cannot be written holds up neither the end of the old keys nor the next rotation', () => {
    const seen = { now: at(3_600_000), notRewritten: 'refused' };
    const overlap = inStage('Overlap', {
      overlapEnds: '2027-01-01T01:00:00Z',
      isRewritten: false,
      hadClearSecrets: true,
    });
    const { next: retiring } = nextStep(overlap, seen);
    expect(retiring.stage).toBe('Retiring');
    expect(nextStep(retiring, seen)).toEqual({ waitingFor: 'refused' });
    const { next } = nextStep(retiring, { ...seen, request: { id: 'b', overlapSeconds: 0 } });
    expect(next).toMatchObject({ request: 'b', stage: 'Trusting', hadClearSecrets: true });
  });
});

/** The PKI Secret as release 0.2 made it. */
async function unnamedPki() {
  const pki = { 'service.key': (await createPki({ needsToken: false }))['service.key'] };
  for (const name of AUTHORITIES) Object.assign(pki, pairData(name, await createAuthority(`tenantplane-${name}`)));
  return pki;
}

/** Each value that the Secret has in one rotation. */
async function rotate(pki, seen = {}) {
  const history = [];
  for (let step = nextStep(undefined, { now: at(0), request: { id: 'a', overlapSeconds: 0 } }); step?.next; ) {
    history.push(await withRotation(history.at(-1) ?? pki, step.next));
    step = nextStep(rotationIn(history.at(-1)), { ...seen, now: at(history.length * PATIENCE_MS) });
  }
  return history;
}

/** Whether each end of a TLS connection accepts the other. */
async function shakeHands(server: object, client: object) {
  const listener = createServer({ ...server, requestCert: true, rejectUnauthorized: false }).listen(0, '127.0.0.1');
  await events.once(listener, 'listening');
  const options = { host: '127.0.0.1', port: listener.address().port, servername: 'api', rejectUnauthorized: false };
  const socket = connect({ ...options, ...client });
  const [[served]] = await Promise.all([
    events.once(listener, 'secureConnection'),
    events.once(socket, 'secureConnect'),
  ]);
  const verdict = { server: socket.authorized, client: served.authorized };
  for (const end of [socket, served]) end.destroy();
  listener.close();
  return verdict;
}

async function endOf(pki, authority = 'server-ca', trusted = authority) {
  const leaf = await issueLeaf(pki, authority, { commonName: 'api', hosts: ['api'], usages: ['server', 'client'] });
  return { ...leaf, ca: trustOf(pki).authorities(trusted) };
}

function encryptionOf(pki) {
  const { providers } = JSON.parse(encryptionConfiguration(pki, keySetsOf(pki)[0])).resources[0];
  const reads = providers.flatMap(({ secretbox }) => secretbox?.keys.map(({ name }) => name) ?? 'clear');
  return { writes: reads[0], reads };
}

describe('the keys', () => {
  let first: SecretData;
  /** Each value of the Secret in its first rotation, and in its second. */
  let once: SecretData[];
  let twice: SecretData[];
  beforeAll(async () => {
    first = await unnamedPki();
    once = await rotate(first);
    twice = await rotate(once.at(-1));
  });

  test('of each stage work with those of the next, both ways', async () => {
    const history = [first, ...once, ...twice];
    for (const [index, after] of history.slice(1).entries()) {
      expect(unusablePkiKeys(after, { needsToken: false })).toEqual([]);
      for (const [one, other] of [
        [history[index], after],
        [after, history[index]],
      ]) {
        for (const name of AUTHORITIES)
          expect(await shakeHands(await endOf(one, name), await endOf(other, name))).toEqual({
            server: true,
            client: true,
          });
        const signer = createPublicKey(decode(one['service.key'])).export({ type: 'spki', format: 'pem' });
        expect(trustOf(other).signingKeys).toContain(signer);
        expect(encryptionOf(other).reads).toContain(encryptionOf(one).writes);
      }
    }
  });

  test('of before are refused afterwards, and a program that knows only the first CA still knows the API', async () => {
    const last = twice.at(-1);
    const server = await endOf(last, 'server-ca', 'client-ca');
    for (const pki of [first, once.at(-1)]) {
      const client = await endOf(pki, 'client-ca', 'server-ca');
      expect(await shakeHands(server, client)).toEqual({ server: true, client: false });
      const impostor = await endOf(pki, 'server-ca', 'client-ca');
      expect(await shakeHands(impostor, await endOf(last, 'client-ca', 'server-ca'))).toMatchObject({ server: false });
      for (const key of Object.keys(first)) expect(Object.values(last)).not.toContain(pki[key]);
    }
  });

  test('encrypt Secrets once all are rewritten, and tokens are renewed once all servers sign anew', () => {
    const [id] = keySetsOf(once.at(-1));
    expect(once.map((pki) => [rotationIn(pki).stage, areSecretsEncrypted(pki), signingKeySet(pki)])).toEqual([
      ['Trusting', false, 'unnamed'],
      ['Switching', false, 'unnamed'],
      ['Renewing', false, id],
      ['Renewing', true, id],
      ['Overlap', true, id],
      ['Retiring', true, id],
      ['Done', true, id],
    ]);
    expect(twice.every(areSecretsEncrypted)).toBe(true);
  });

  test('that encrypt go one rotation late, and only when every Secret has been rewritten', async () => {
    const [oldest, former] = [once, twice].map((history) => keySetsOf(history.at(-1))[0]);
    const { reads } = encryptionOf((await rotate(twice.at(-1))).at(-1));
    expect([reads.includes(oldest), reads.includes(former)]).toEqual([false, true]);
    const stuck = (await rotate(twice.at(-1), { notRewritten: 'refused' })).at(-1);
    expect(rotationIn(stuck).stage).toBe('Retiring');
    expect(encryptionOf(stuck).reads).toEqual(expect.arrayContaining([oldest, former]));
  });

  test('reach k3s with the signer first in each file, and with a chain that every earlier CA accepts', async () => {
    for (const pki of [...once, ...twice]) {
      const files = bootstrapFiles(pki);
      for (const name of ['ServerCA', 'ClientCA', 'RequestHeaderCA'])
        expect(isPair({ cert: files[name], key: files[`${name}Key`] }), name).toBe(true);
      expect(files.ServiceKey.startsWith(decode(pki['service.key']))).toBe(true);
      const { cert, key } = await endOf(pki);
      const served = { cert: certificatesIn(cert)[0] + files.ServerCA, key };
      for (const known of [first, pki])
        expect(await shakeHands(served, { ca: pairOf(known, 'server-ca').cert })).toMatchObject({ server: true });
    }
  });
});

test('rewriting goes on past a Secret that is refused, names it without quoting it, and tries it again', async () => {
  const patched = [];
  let isRefused = true;
  const api = {
    scoped: () => api,
    async *pages() {
      yield { items: ['guarded', 'plain'].map((name) => ({ metadata: { name, namespace: 'a' } })) };
    },
    async patch(_, { name }, patch) {
      if (name === 'guarded' && isRefused) throw new KubeError(400, { message: 'hunter2' });
      patched.push([name, patch]);
    },
  };
  const connection = { api, signal: new AbortController().signal };
  await eventually(() => expect(rewriteSecrets(connection)).toContain('400 to a write of Secret a/guarded'));
  expect(rewriteSecrets(connection)).not.toContain('hunter2');
  isRefused = false;
  await eventually(() => expect(rewriteSecrets(connection)).toBeUndefined());
  expect(patched).toEqual([
    ['plain', {}],
    ['guarded', {}],
  ]);
});

test.each([
  [{}, undefined, { request: { id: 'a', overlapSeconds: 86_400 } }],
  [{}, '0', { request: { overlapSeconds: 0 } }],
  [{}, '2d', { refusal: expect.stringContaining('"2d" is not a duration') }],
  [{}, '721h', { refusal: expect.stringContaining('at most 720h') }],
  [{ mode: 'private' }, '1h', { refusal: expect.stringContaining('its machines') }],
])('a request of a tenant with %j and the overlap %s gives %j', (spec, overlap, asked) => {
  const annotations = { 'tenantplane.io/rotate': 'a', 'tenantplane.io/rotate-overlap': overlap };
  expect(askedOf(tenantWith(spec, { annotations }), undefined)).toMatchObject(asked);
  expect(askedOf(tenantWith(spec, { annotations }), 'a').request).toBeUndefined();
});

const WEEK = '2027-01-08T00:00:00Z';
const overlapping = { stage: 'Overlap', overlapEnds: '2027-01-02T00:00:00Z' };
test.each([
  ['old', ['old'], undefined, WEEK],
  ['anything', ['unnamed'], undefined, WEEK],
  ['old', ['old', 'new'], { stage: 'Trusting' }, `${WEEK}, or with the rotation`],
  ['old', ['new', 'old'], overlapping, '2027-01-02T00:00:00Z, by a rotation'],
  ['anything', ['new', 'unnamed'], overlapping, '2027-01-02T00:00:00Z, by a rotation'],
  ['new', ['new', 'old'], overlapping, WEEK],
  ['old', ['new'], undefined, 'ended by a rotation'],
  ['unnamed', ['new'], undefined, 'ended by a rotation'],
])('a grant of the key set %s, in a tenant that accepts %j with %j, ends: %s', (keySet, keySets, rotation, end) => {
  expect(endOfGrant({ keySet, expires: WEEK }, keySets, rotation, START)).toBe(end);
  expect(endOfGrant({ keySet, expires: WEEK }, keySets, rotation, Date.parse(WEEK))).toBe('expired');
});
