import type { ContextClass, Role } from '../../../shared/classes/context-class.ts';
import type { Selector } from '../../../shared/records/access.ts';
import { selectorOf } from '../../../shared/records/grants.ts';
import type { StoredClass } from '../../../shared/store/classes/classes.ts';
import type { StoredQueue } from '../../../shared/store/queue/demand.ts';
import { tenantPrefix } from '../../identities/tenant-identities.ts';
import type { TaskQueue } from '../../model/crds.ts';
import type { TenantName } from '../../model/names.ts';

export interface ClaimableQueue extends TaskQueue {
  stored: StoredQueue;
}

/** The tasks that a role lets some identity of this tenant claim, and where. A tenant learns nothing of any other. */
export function claimableQueues(classes: readonly StoredClass[], tenant: TenantName): ClaimableQueue[] {
  return classes.flatMap(({ key, name, spec, deleted }) => {
    const selectorsByTask = new Map<string, Selector[]>();
    for (const role of deleted ? [] : spec.roles) {
      const selectors = selectorsIn(spec, role, tenant);
      for (const task of selectors.length > 0 ? role.claim : []) {
        selectorsByTask.set(task, [...(selectorsByTask.get(task) ?? []), ...selectors]);
      }
    }
    return [...selectorsByTask].map(([task, reach]) => {
      const isLimited = reach.every((selector) => selector.length > 0);
      return { class: name, task, stored: { class: key, field: task, ...(isLimited && { reach }) } };
    });
  });
}

/** The records on which a role holds, for each of its patterns that is the tenant's. */
function selectorsIn(spec: ContextClass, { identities, records = [] }: Role, tenant: TenantName): Selector[] {
  // Only a pattern's last segment can be "*". That is the account, to which the tenant can give any name.
  return identities
    .filter((pattern) => pattern.startsWith(tenantPrefix(tenant)))
    .map((identity) => {
      const binding = records.filter(
        (one) => !(identity.endsWith('*') && 'variable' in one && one.variable === 'name'),
      );
      return selectorOf(spec, binding, { identity });
    });
}
