// A rotation is asked for with two annotations of the TenantCluster.
import { parseDuration } from '../../../shared/duration.ts';
import type { TenantCluster } from '../../model/crds.ts';
import { ROTATE, ROTATE_OVERLAP } from '../../model/names.ts';
import type { RotationRequest } from './stages.ts';

export const KEYS_ROTATED = 'KeysRotated';
export const REFUSED = 'Refused';
export const DEFAULT_OVERLAP = '24h';
/** Well within the life of the certificates that are in use meanwhile. */
const MAX_OVERLAP_HOURS = 720;

export interface Asked {
  /** One that has not begun. */
  request?: RotationRequest;
  /** What the annotation says now, which may cut short an overlap that is under way. */
  overlapSeconds?: number;
  refusal?: string;
}

/** `begun` is the id of the last request that began a rotation. */
export function askedOf(tenant: Pick<TenantCluster, 'metadata' | 'spec'>, begun: string | undefined): Asked {
  const { [ROTATE]: id, [ROTATE_OVERLAP]: overlap } = tenant.metadata.annotations ?? {};
  const parsed = parseDuration(overlap ?? DEFAULT_OVERLAP, { allowZero: true });
  if (!id || id === begun) return parsed.ok && overlap ? { overlapSeconds: Math.ceil(parsed.seconds) } : {};
  if (!parsed.ok) return { refusal: `The overlap is invalid: ${parsed.problem}.` };
  if (parsed.seconds > MAX_OVERLAP_HOURS * 3600) return { refusal: `The overlap is at most ${MAX_OVERLAP_HOURS}h.` };
  if (tenant.spec.mode === 'private') {
    return {
      refusal: "A private tenant's keys cannot be rotated: its machines hold the authorities, and would be cut off.",
    };
  }
  const overlapSeconds = Math.ceil(parsed.seconds);
  return { request: { id, overlapSeconds }, overlapSeconds };
}

/** A rotation is under way, or waits to begin. */
export function isRotating(conditions: { type: string; status: string; reason: string }[] = []): boolean {
  return conditions.some(
    ({ type, status, reason }) => type === KEYS_ROTATED && status === 'False' && reason !== REFUSED,
  );
}
