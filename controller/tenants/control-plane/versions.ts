// The Kubernetes versions on offer. The TenantCluster CRD states the same ranges.
import type { DistributionName } from '../../model/crds.ts';

/** The image tag of each version that a distribution serves, oldest first. */
export const TAGS: Record<DistributionName, Record<string, string>> = {
  k3s: {
    'v1.28': 'v1.28.15-k3s1',
    'v1.29': 'v1.29.15-k3s1',
    'v1.30': 'v1.30.14-k3s2',
    'v1.31': 'v1.31.14-k3s1',
    'v1.32': 'v1.32.13-k3s1',
    'v1.33': 'v1.33.13-k3s2',
    'v1.34': 'v1.34.12-k3s1',
    'v1.35': 'v1.35.10-k3s1',
    'v1.36': 'v1.36.6-k3s1',
    'v1.37': 'v1.37.2-k3s1',
  },
  kubernetes: {
    'v1.28': 'v1.28.15',
    'v1.29': 'v1.29.15',
    'v1.30': 'v1.30.14',
    'v1.31': 'v1.31.14',
    'v1.32': 'v1.32.13',
    'v1.33': 'v1.33.13',
    'v1.34': 'v1.34.12',
    'v1.35': 'v1.35.10',
    'v1.36': 'v1.36.6',
    'v1.37': 'v1.37.4',
    'v1.38': 'v1.38.0',
  },
};

/** From https://kubernetes.io/releases/. */
const END_OF_LIFE: Record<string, string> = {
  'v1.28': '2024-10-22',
  'v1.29': '2025-02-28',
  'v1.30': '2025-07-15',
  'v1.31': '2025-11-11',
  'v1.32': '2026-02-28',
  'v1.33': '2026-06-28',
  'v1.34': '2026-10-27',
  'v1.35': '2027-02-28',
  'v1.36': '2027-06-28',
  'v1.37': '2027-10-28',
  'v1.38': '2028-02-28',
};

/** 33 for `v1.33` and `v1.33.4`. */
export function minorOf(version: string): number {
  return Number(version.split('.')[1]);
}

/** The day on which upstream stopped patching a version, if that has come. */
export function endedOn(version: string, now: Date = new Date()): string | undefined {
  const day = END_OF_LIFE[`v1.${minorOf(version)}`];
  return day && Date.parse(day) <= now.getTime() ? day : undefined;
}
