// What the controller has taken from a template is noted on the tenant, in the same write as the spec itself.
import * as v from 'valibot';
import type { TenantCluster } from '../../model/crds.ts';

export const TEMPLATE_STATE = 'tenantplane.io/template-state';
/** The open fields, with commas between. An admission policy reads it. */
export const TEMPLATE_OPEN = 'tenantplane.io/template-open';

const State = v.object({
  template: v.string(),
  revision: v.string(),
  /** By path, the values that came from the template. An open field that still has its value here follows the template. */
  supplied: v.record(v.string(), v.unknown()),
  /** The uid of the tenant that is owed the template's manifests. One that is restored from a backup has another. */
  manifestsFor: v.optional(v.string()),
  /** When it took this revision, until it has shown that it serves with it. */
  trialSince: v.optional(v.string()),
  hasPassed: v.optional(v.boolean()),
});
export type TemplateState = v.InferOutput<typeof State>;

/** Undefined until the template that the tenant names has been applied to it. */
export function templateStateOf({ metadata, spec }: TenantCluster): TemplateState | undefined {
  const text = metadata.annotations?.[TEMPLATE_STATE];
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson(), State), text);
  return parsed.success && parsed.output.template === spec.templateRef?.name ? parsed.output : undefined;
}

export function openFieldsOf({ metadata }: TenantCluster): string[] {
  return metadata.annotations?.[TEMPLATE_OPEN]?.split(',').filter(Boolean) ?? [];
}
