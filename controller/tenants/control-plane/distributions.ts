import type { DistributionName } from '../../model/crds.ts';
import type { Distribution } from './distribution.ts';
import { k3s } from './k3s/manifests.ts';
import { kubernetes } from './kubernetes/manifests.ts';

export const DISTRIBUTIONS: Record<DistributionName, Distribution> = { k3s, kubernetes };
