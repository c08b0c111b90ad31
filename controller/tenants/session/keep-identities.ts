// Tokens are revoked whatever keeps a tenant from being reconciled: a pause, a missing policy, a refusal by the host.

import { messageOf } from '../../../shared/message-of.ts';
import { notPublished } from '../../identities/tenant-identities.ts';
import type { NewCondition } from '../../kube/objects/conditions.ts';
import type { Secret, Service } from '../../kube/objects/core-types.ts';
import type { Resource } from '../../kube/objects/resources.ts';
import { SECRETS, SERVICES } from '../../kube/objects/resources.ts';
import type { SecretData } from '../../kube/objects/secret-data.ts';
import type { TenantCluster } from '../../model/crds.ts';
import {
  API_SERVICE,
  apiHostname,
  CERTIFICATES_SECRET,
  controlPlaneNamespace,
  httpsUrl,
  PKI_SECRET,
} from '../../model/names.ts';
import { CONTROLLER_CERTIFICATE } from '../pki/keys.ts';
import { pairOf, trustOf } from '../pki/pki.ts';
import type { Reconciler } from '../reconciler.ts';
import type { ApiAddress } from './api-connection.ts';

/** By address, so that the controller does not depend on DNS, or on its memory of a name that did not exist. */
export function apiAddress(plane: {
  apiIP: string;
  hostname: string;
  pki: SecretData;
  certificates: SecretData;
}): ApiAddress {
  return {
    server: httpsUrl(plane.apiIP),
    servername: plane.hostname,
    ca: trustOf(plane.pki).authorities('server-ca'),
    ...pairOf(plane.certificates, CONTROLLER_CERTIFICATE),
  };
}

/**
 * For a tenant that has served, and whose control plane was not reconciled this time. It connects to what is there,
 * and changes nothing. Gives the condition to report if it cannot.
 */
export async function keepIdentities(reconciler: Reconciler, tenant: TenantCluster): Promise<NewCondition | undefined> {
  const session = reconciler.sessions.of(tenant.metadata);
  try {
    session.connect(await presentAddress(reconciler, tenant));
  } catch (error) {
    // An earlier connection may well still work.
    if (!session.isConnected()) return notPublished('NotConnected', messageOf(error));
  }
  session.publishIdentities();
  return undefined;
}

export async function presentAddress(
  { host, installation }: Reconciler,
  { metadata }: TenantCluster,
): Promise<ApiAddress> {
  const namespace = controlPlaneNamespace(metadata);
  async function required<T>(resource: Resource, name: string): Promise<T> {
    const found = await host.get<T>(resource, { namespace, name });
    if (!found) throw new Error(`${resource.kind} ${namespace}/${name} is missing.`);
    return found;
  }
  const [service, pki, certificates] = await Promise.all([
    required<Service>(SERVICES, API_SERVICE),
    required<Secret>(SECRETS, PKI_SECRET),
    required<Secret>(SECRETS, CERTIFICATES_SECRET),
  ]);
  const address = apiAddress({
    apiIP: service.spec.clusterIP ?? '',
    hostname: apiHostname(metadata, installation.clusterDomain),
    pki: pki.data ?? {},
    certificates: certificates.data ?? {},
  });
  if (!address.ca || !address.cert || !address.key) throw new Error(`The Secrets in ${namespace} lack keys.`);
  return address;
}
