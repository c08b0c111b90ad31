import type { Service } from '../../../kube/core-types.ts';
import type { KubeObject } from '../../../kube/kube-object.ts';
import { SERVICES } from '../../../kube/resources.ts';
import { hostName } from '../../../model/host-name.ts';
import { TENANT_DNS_PORT } from '../../../model/names.ts';
import { namespaceLabels } from '../../../model/reverse-mapping.ts';
import type { RunningSync } from '../../plan/kind-rules.ts';
import { DNS_LABELS, DNS_NAMESPACE } from '../pod/translate/name-resolution.ts';
import { shortHash } from '../scope.ts';
import { ensureSupportObject, supportMetadata } from '../support-objects.ts';
import { corefile, dnsManifests, visibleHostNamespaces } from './dns-manifests.ts';

const APPLIED = 'tenantplane.io/applied';

/** Gives the address of the tenant's DNS. Every pod holds it for life, so the Service is on the host alone. */
export async function ensureDnsService(sync: RunningSync): Promise<string> {
  const { name: tenant } = sync.tenant;
  const name = hostName({ tenant, namespace: DNS_NAMESPACE, name: 'kube-dns' }, SERVICES.kind);
  const port = (protocol: string) => ({
    name: protocol.toLowerCase(),
    protocol,
    port: 53,
    targetPort: TENANT_DNS_PORT,
  });
  const wanted: Service = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: supportMetadata(sync, 'TenantDNS', name),
    spec: { selector: { ...DNS_LABELS, ...namespaceLabels(tenant, DNS_NAMESPACE) }, ports: ['UDP', 'TCP'].map(port) },
  };
  const service = await ensureSupportObject(sync, SERVICES, wanted, (existing) => existing !== undefined);
  if (!service?.spec.clusterIP) throw new Error(`The host's Service ${name} has no cluster IP.`);
  return service.spec.clusterIP;
}

/** Makes what is missing or from other settings. The tenant's admins may scale the Deployment. */
export async function ensureDns(sync: RunningSync, image: string, controllerNamespace: string): Promise<void> {
  const network = { apiIP: sync.tenant.apiService.ip, dnsIP: await ensureDnsService(sync) };
  const config = corefile(sync.tenant, network, visibleHostNamespaces(controllerNamespace, sync.tenant.controls));
  // Release 0.1 left out the registry. Where that works, the full name is not worth a restart.
  const shortNamed = dnsManifests(image.replace(/^docker\.io\//, ''), config).map(({ manifest }) =>
    shortHash(manifest),
  );
  for (const { resource, manifest } of dnsManifests(image, config)) {
    const hash = shortHash(manifest);
    const existing = await sync.api.get<KubeObject & { status?: { readyReplicas?: number } }>(
      resource,
      manifest.metadata,
    );
    const applied = existing?.metadata.annotations?.[APPLIED] ?? '';
    if (applied === hash || (shortNamed.includes(applied) && existing?.status?.readyReplicas)) continue;
    await sync.api.apply(resource, {
      ...manifest,
      metadata: { ...manifest.metadata, annotations: { [APPLIED]: hash } },
    });
  }
}
