// A rotation as a state machine. Servers restart one at a time, so whatever one stage issues, the stages beside it accept.
import { kubeTime } from '../../kube/objects/conditions.ts';
import { decode, encode, type SecretData } from '../../kube/objects/secret-data.ts';
import type { RotationStage, RotationStatus } from '../../model/crds.ts';
import { UNNAMED_KEY_SET } from '../../model/key-sets.ts';
import { withEncryptionKeysOf } from '../pki/encryption.ts';
import { keySetsOf, withNewSet, withoutOtherSet, withSetsSwapped } from '../pki/pki.ts';

/** It is kept in the PKI Secret, so that one write moves the stage and the keys, and a backup has both. */
const RECORD = 'rotation.json';
/** What a tenant's own objects or the database can hold up waits no longer: it must not keep a leaked key alive. */
export const PATIENCE_MS = 180_000;

export interface RotationRequest {
  id: string;
  overlapSeconds: number;
}

export interface Rotation extends RotationStatus {
  overlapSeconds: number;
  /** Some Secrets were in clear when it began. */
  hadClearSecrets: boolean;
  /** Every Secret has been written with the new key. */
  isRewritten: boolean;
}

/** Each text says why something is not so yet. */
export interface Observation {
  now: Date;
  /** One that has not begun. */
  request?: RotationRequest;
  /** The overlap that is asked for now. */
  overlapSeconds?: number;
  /** Every server runs with the present keys, and the API answers. */
  notRolledOut?: string;
  /** The gateway accepts the signing keys that the API does. */
  notPublished?: string;
  /** Every pod has tokens of the key in use. */
  notRenewed?: string;
  /** Every Secret is written with the key in use. */
  notRewritten?: string;
}

export type Step = { next: Rotation } | { waitingFor: string; untilMs?: number };

/** Undefined if there is nothing to do. */
export function nextStep(rotation: Rotation | undefined, seen: Observation): Step | undefined {
  const { now, request, notRolledOut, notPublished, notRenewed, notRewritten } = seen;
  if (!rotation || rotation.stage === 'Done') return request && unless(notRolledOut, begin(rotation, request, now));
  if (awaitsRewrite(rotation) && !notRewritten) return { next: { ...rotation, isRewritten: true } };

  const since = Date.parse(rotation.since);
  const enter = (stage: RotationStage): Rotation => ({ ...rotation, stage, since: kubeTime(now) });
  const forAWhile = (reason?: string) => (now.getTime() < since + PATIENCE_MS ? reason : undefined);
  const unwritten = rotation.isRewritten ? undefined : notRewritten;
  // An overlap can be cut short, as after a leak, and never made longer.
  const overlapSeconds = Math.min(rotation.overlapSeconds, seen.overlapSeconds ?? Infinity);
  const overlapFrom = (ms: number) => kubeTime(new Date(ms + overlapSeconds * 1000));

  switch (rotation.stage) {
    case 'Trusting':
      return unless(notRolledOut ?? forAWhile(notPublished), enter('Switching'));
    case 'Switching':
      return unless(notRolledOut, enter('Renewing'));
    case 'Renewing':
      return unless(forAWhile(notRenewed ?? unwritten), {
        ...enter('Overlap'),
        overlapEnds: overlapFrom(now.getTime()),
      });
    case 'Overlap': {
      const overlapEnds = overlapFrom(since);
      if (overlapEnds !== rotation.overlapEnds) return { next: { ...rotation, overlapSeconds, overlapEnds } };
      const leftMs = Date.parse(overlapEnds) - now.getTime();
      if (leftMs <= 0) return unless(notRolledOut, enter('Retiring'));
      const waitingFor = `The old credentials work until ${overlapEnds}.`;
      return unwritten ? { waitingFor: `${waitingFor} ${unwritten}` } : { waitingFor, untilMs: leftMs };
    }
    case 'Retiring': {
      const unfinished = notPublished ?? unwritten;
      if (request && unfinished) return unless(notRolledOut, begin(rotation, request, now));
      return unless(notRolledOut ?? unfinished, enter('Done'));
    }
  }
}

function unless(waitingFor: string | undefined, next: Rotation): Step {
  return waitingFor ? { waitingFor } : { next };
}

function begin(last: Rotation | undefined, { id, overlapSeconds }: RotationRequest, now: Date): Rotation {
  const hadClearSecrets = last !== undefined && leavesClearSecrets(last);
  return { request: id, stage: 'Trusting', since: kubeTime(now), overlapSeconds, hadClearSecrets, isRewritten: false };
}

/** All servers write with the new key, and some Secrets may not have it. */
export function awaitsRewrite({ stage, isRewritten }: Rotation): boolean {
  return !isRewritten && ['Renewing', 'Overlap', 'Retiring'].includes(stage);
}

/** The PKI Secret's data with `next` as its rotation. Only the new keys are not a function of the two. */
export async function withRotation(pki: SecretData, next: Rotation): Promise<SecretData> {
  const record = { ...next, hadClearSecrets: next.hadClearSecrets || keySetsOf(pki)[0] === UNNAMED_KEY_SET };
  const keys = next.stage === rotationIn(pki)?.stage ? pki : await keysOnEntering(next, pki);
  return { ...keys, [RECORD]: encode(JSON.stringify(record)) };
}

function keysOnEntering({ stage, isRewritten }: Rotation, pki: SecretData): SecretData | Promise<SecretData> {
  if (stage === 'Trusting') return withNewSet(pki);
  if (stage === 'Switching') return withSetsSwapped(pki);
  if (stage !== 'Retiring') return pki;
  // The old set's encryption key goes only with the next rotation, in case a Secret was missed in this one.
  return withoutOtherSet(isRewritten ? withEncryptionKeysOf(keySetsOf(pki), pki) : pki);
}

export function rotationIn(pki: SecretData): Rotation | undefined {
  return pki[RECORD] ? JSON.parse(decode(pki[RECORD])) : undefined;
}

/** The set that has signed every token which is issued now, or an earlier one. */
export function signingKeySet(pki: SecretData): string {
  const [inUse, other = inUse] = keySetsOf(pki);
  return rotationIn(pki)?.stage === 'Switching' ? other : inUse;
}

export function areSecretsEncrypted(pki: SecretData): boolean {
  const rotation = rotationIn(pki);
  return keySetsOf(pki)[0] !== UNNAMED_KEY_SET && !(rotation && leavesClearSecrets(rotation));
}

function leavesClearSecrets({ hadClearSecrets, isRewritten }: Rotation): boolean {
  return hadClearSecrets && !isRewritten;
}
