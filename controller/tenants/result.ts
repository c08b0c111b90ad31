import type { Result } from '../kube/loops/work-queue.ts';
import { combined } from '../kube/loops/work-queue.ts';
import type { NewCondition } from '../kube/objects/conditions.ts';
import type { TenantClusterStatus, TenantPhase } from '../model/crds.ts';

/** The reason and the message of a condition. */
export interface Problem {
  reason: string;
  message: string;
}

export interface Health extends Problem {
  phase: TenantPhase;
}

/** A step's answer when it cannot go on until a person has put something right. */
export interface Stalled {
  stall: Problem;
}

/** What a tenant's reconcile, or one step of it, comes to. A condition that is not here keeps its last value. */
export interface TenantResult extends Result, Partial<Stalled> {
  health?: Health;
  conditions?: NewCondition[];
  /** What holds a change of mode, or that it has just begun. */
  move?: Problem;
  expiry?: Pick<TenantClusterStatus, 'expiresAt'>;
  /** Present and undefined for a tenant whose keys have never been rotated. */
  rotation?: TenantClusterStatus['rotation'];
  endpoints?: Pick<TenantClusterStatus, 'endpoint' | 'externalEndpoint'>;
}

export function stalled(reason: string, message: string): Stalled {
  return { stall: { reason, message } };
}

export function isStalled<T extends object>(answer: T | Stalled): answer is Stalled {
  return 'stall' in answer;
}

/** The result of several steps. Where two speak of the same thing, the later holds. */
export function merged(...results: TenantResult[]): TenantResult {
  const conditions = results.flatMap((result) => result.conditions ?? []);
  return Object.assign({}, ...results, combined(...results), { conditions });
}
