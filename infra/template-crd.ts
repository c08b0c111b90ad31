// A template holds a tenant's spec, so most of its CRD is made from the tenant's.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';

interface Schema {
  properties?: Record<string, Schema>;
}

/** A template may take these back, and its tenants then keep what they have. */
const ONE_WAY = /immutable|downgraded|shrink|cannot be removed/;

export function templateCrd(): string {
  const read = (file: string) => parse(readFileSync(join(import.meta.dirname, file), 'utf8'));
  const [crd, tenants] = [read('tenant-template.yaml'), read('crds/tenantclusters.yaml')];
  const [own, tenant] = [crd, tenants].map(({ spec }) => spec.versions[0].schema.openAPIV3Schema.properties);
  const { templateRef: _, ...properties } = tenant.spec.properties;
  const rules: { rule: string; message: string }[] = tenant.spec['x-kubernetes-validations'];

  own.spec.properties.tenant = {
    ...tenant.spec,
    ...own.spec.properties.tenant,
    'x-kubernetes-validations': rules.filter(
      ({ rule, message }) => !rule.includes('templateRef') && !ONE_WAY.test(message),
    ),
    properties,
  };
  own.spec.properties.open.items.enum = pathsOf({ properties }).filter((path) => !/^isolationProfileRef/.test(path));
  own.status.properties.conditions = { ...tenant.status.properties.conditions, ...own.status.properties.conditions };
  const note = '# Unknown keys of the spec are kept for the admission policy slateplane-known-keys.\n';
  return note + stringify(crd, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 120 });
}

function pathsOf({ properties = {} }: Schema): string[] {
  return Object.entries(properties).flatMap(([key, field]) => [key, ...pathsOf(field).map((path) => `${key}.${path}`)]);
}
