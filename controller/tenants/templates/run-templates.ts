import { pause } from '../../kube/loops/abort.ts';
import { startInformer } from '../../kube/loops/informer.ts';
import { type Result, startWorkQueue } from '../../kube/loops/work-queue.ts';
import { clusterResource, groupOf } from '../../kube/objects/resources.ts';
import type { TenantCluster, TenantTemplate } from '../../model/crds.ts';
import { awaitsTemplate, TENANT_CLUSTERS, TENANT_TEMPLATES } from '../../model/crds.ts';
import type { ControllerContext } from '../../runtime/controller-context.ts';
import { defaultsIn, type Fields, type Schema } from './fields.ts';
import { reconcileTemplate, reportWaiting } from './reconcile-template.ts';

const DEFINITIONS = clusterResource('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'customresourcedefinitions');
/** Each pass lists the tenants, so one takes in all the changes of this time. */
const GATHER_MS = 100;

export interface Templates {
  get(name: string): TenantTemplate | undefined;
  /** Call it for each version of a tenant that comes or goes. */
  noteTenant(tenant: TenantCluster): void;
  stop(): Promise<void>;
}

/** Fills in the tenants that name a template, and rolls its edits out. Other tenants do not wait for any of it. */
export function startTemplates({ host, signal, log, health }: ControllerContext): Templates {
  const queue = startWorkQueue({ name: 'templates', reconcile, backoff: { firstMs: 200, maxMs: 30_000 }, signal, log });
  const templates = startInformer<TenantTemplate>(host, TENANT_TEMPLATES, {
    signal,
    log,
    onChange: ({ object }) => queue.add(object.metadata.name),
  });
  health.track(`tenants/${TENANT_TEMPLATES.plural}`, templates, signal);
  let defaults: Fields | undefined;

  async function readDefaults(): Promise<Fields> {
    const name = `${TENANT_CLUSTERS.plural}.${groupOf(TENANT_CLUSTERS.apiVersion)}`;
    const crd = await host.get<{ spec: { versions: { schema: { openAPIV3Schema: Schema } }[] } }>(DEFINITIONS, {
      name,
    });
    return defaultsIn(crd?.spec.versions[0]?.schema.openAPIV3Schema.properties?.spec ?? {});
  }

  async function reconcile(name: string): Promise<Result> {
    if (!(await templates.listed)) return {};
    await pause(GATHER_MS, signal);
    // Not from the cache, which could hide a turn that has just been given.
    const tenants = (await host.list<TenantCluster>(TENANT_CLUSTERS)).filter(
      ({ metadata, spec }) => spec.templateRef?.name === name && !metadata.deletionTimestamp,
    );
    const template = templates.get({ name });
    if (template) {
      if (!defaults || tenants.some(awaitsTemplate)) defaults = await readDefaults();
      return reconcileTemplate({ host, template, defaults }, tenants);
    }
    // The others keep the spec that they have.
    const message = `There is no TenantTemplate "${name}". Create it, or name another.`;
    for (const tenant of tenants.filter(awaitsTemplate))
      await reportWaiting(host, tenant, { reason: 'TemplateNotFound', message });
    return {};
  }

  return {
    get: (name) => templates.get({ name }),
    noteTenant({ spec }) {
      if (spec.templateRef) queue.add(spec.templateRef.name);
    },
    stop: queue.stop,
  };
}
