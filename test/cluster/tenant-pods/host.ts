import { inject } from 'vitest';
import { openK3sHost } from '../../docker/k3s/k3s-host.ts';
import { openCluster } from '../../support/cluster/cluster.ts';

const [k3sDir, standInDir] = [inject('k3sHostDir'), inject('installedClusterDir')];

/** A cluster with slateplane installed, or undefined where this machine cannot run one. */
export const host = k3sDir ? openK3sHost(k3sDir) : standInDir && openCluster(standInDir);
export const isRealK3s = Boolean(k3sDir);
export const PATIENTLY = { timeout: 300_000, interval: 1000 };
