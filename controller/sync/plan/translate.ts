import type { AnyObject } from '../../kube/kube-object.ts';
import { crossingMetadata } from './crossing-metadata.ts';
import type { KindRules, Translation, TranslationContext } from './kind-rules.ts';
import { mirrorOf } from './mirror.ts';

export const NOT_SYNCED = "The tenant's kube-* namespaces and its API's Service are not synced.";

export function isSystemNamespace(namespace = ''): boolean {
  return namespace.startsWith('kube-');
}

export function isIncluded(tenantObject: AnyObject, rules: KindRules | undefined): boolean {
  return rules?.includes?.(tenantObject) ?? !isSystemNamespace(tenantObject.metadata.namespace);
}

/** Exactly what the host gets for a tenant's object that has no mirror yet. */
export function translate(
  tenantObject: AnyObject,
  rules: KindRules | undefined,
  context: TranslationContext,
): Translation {
  const translation = rules?.translate?.(tenantObject, context) ?? asItIs(tenantObject, context);
  if ('refused' in translation) return translation;
  return { ...translation, object: mirrorOf(tenantObject, translation.object, context) };
}

function asItIs(tenantObject: AnyObject, { controls }: TranslationContext): Translation {
  const { metadata, notices } = crossingMetadata(tenantObject.metadata, controls);
  return { object: { ...tenantObject, metadata: { name: tenantObject.metadata.name, ...metadata } }, notices };
}
