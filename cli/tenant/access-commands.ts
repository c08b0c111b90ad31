import { type Command, InvalidArgumentError, Option } from 'commander';
import type { KubeClient } from '../../controller/kube/client/kube-client.ts';
import type { RotationStatus } from '../../controller/model/crds.ts';
import type { TenantName } from '../../controller/model/names.ts';
import type { AccessRole } from '../../controller/tenants/access/grants.ts';
import { table } from '../client/output.ts';
import { durationSeconds } from '../server-option.ts';
import { printError, printOut } from '../terminal.ts';
import { type HostOptions, hostKubeconfigOption, tenantSubcommand, withHost } from './host.ts';

const ROLES: AccessRole[] = ['view', 'edit', 'admin'];
const DAY_SECONDS = 86_400;

const grants = () => import('../../controller/tenants/access/grants.ts');
const reach = () => import('../../controller/tenants/reach-tenant.ts');

interface GrantOptions {
  kubeconfig?: string;
  tenantNamespace?: string;
  role: AccessRole;
  namespace?: string[];
  allNamespaces?: boolean;
  ttl: number;
}

export function addAccessCommands(tenant: Command): void {
  const access = tenant.command('access').description('Give teammates kubeconfigs that expire and can be revoked');

  access
    .command('grant')
    .description('Print a kubeconfig for a teammate. It replaces any earlier one of theirs')
    .argument('<tenant>', "the TenantCluster's name")
    .argument('<user>', 'any name for the teammate', userName)
    .addOption(new Option('--role <role>', "one of Kubernetes's own roles").choices(ROLES).makeOptionMandatory())
    .option('--namespace <name>', 'only in this namespace of the tenant; may be repeated', collect)
    .addOption(
      new Option('--all-namespaces', 'in the whole tenant, which is the default for view and admin').conflicts(
        'namespace',
      ),
    )
    .addOption(new Option('--ttl <duration>', 'how long it works').argParser(lifetime).default(7 * DAY_SECONDS, '168h'))
    .option('-n, --tenant-namespace <name>', "the TenantCluster's namespace on the host (default: the context's)")
    .addOption(hostKubeconfigOption())
    .action((name: string, user: string, options: GrantOptions) => {
      if (options.role === 'edit' && !options.namespace && !options.allNamespaces) {
        throw new Error('--role edit needs --namespace, or --all-namespaces, with which it is as good as admin.');
      }
      return withHost(name, { ...options, namespace: options.tenantNamespace }, (host, at) =>
        grant(host, at, user, options),
      );
    });

  tenantSubcommand(access, 'list')
    .description('List who has been granted access')
    .action((name: string, options: HostOptions) =>
      withHost(name, options, async (host, at) => {
        const { endOfGrant, listGrants } = await grants();
        const { keySets, rotation } = await keysOf(host, at);
        const rows = (await withTenantApi(host, at, listGrants)).map((each) => [
          each.user,
          each.role,
          each.namespaces.join(',') || '(all)',
          endOfGrant(each, keySets, rotation),
        ]);
        printOut(table([['USER', 'ROLE', 'NAMESPACES', 'EXPIRES'], ...rows]).join('\n'));
      }),
    );

  tenantSubcommand(access, 'revoke')
    .description("End a teammate's access, or replace the admin kubeconfig")
    .argument('[user]', 'the teammate')
    .option('--admin', 'replace the admin kubeconfig, so that its copies stop working')
    .action((name: string, user: string | undefined, options: HostOptions & { admin?: boolean }) => {
      if ((user === undefined) === !options.admin) throw new Error('Name a user, or give --admin, and not both.');
      return withHost(name, options, (host, at) =>
        user === undefined ? revokeAdmin(host, at) : revoke(host, at, user),
      );
    });
}

async function keysOf(host: KubeClient, tenant: TenantName): Promise<{ keySets: string[]; rotation?: RotationStatus }> {
  const { adminAccess, getTenant } = await reach();
  const { keySetsOfBundle } = await import('../../controller/tenants/pki/pki.ts');
  const keySets = keySetsOfBundle((await adminAccess(host, tenant)).ca);
  return { keySets, rotation: keySets.length > 1 ? (await getTenant(host, tenant)).status?.rotation : undefined };
}

async function grant(host: KubeClient, tenant: TenantName, user: string, options: GrantOptions): Promise<void> {
  const { adminAccess, getTenant } = await reach();
  const { endOfGrant, grantAccess } = await grants();
  const { writeKubeconfig } = await import('../../controller/tenants/pki/kubeconfig.ts');
  const external = (await getTenant(host, tenant)).status?.externalEndpoint;
  const { server, ca } = await adminAccess(host, tenant);
  const request = { user, role: options.role, namespaces: options.namespace ?? [], ttlSeconds: options.ttl };
  const { keySets, rotation } = await keysOf(host, tenant);
  const { token, ...granted } = await withTenantApi(host, tenant, (api) => grantAccess(api, request));

  process.stdout.write(
    writeKubeconfig(tenant, { server: external ?? server, ca, token, namespace: request.namespaces[0] }),
  );
  const tunnel = `slateplane tenant connect ${tenant.name} -n ${tenant.namespace} --as FILE`;
  printError(
    `It works until ${endOfGrant(granted, keySets, rotation)}.${external ? '' : ` From outside the host cluster, use it with: ${tunnel}`}`,
  );
}

async function revoke(host: KubeClient, tenant: TenantName, user: string): Promise<void> {
  const { revokeAccess } = await grants();
  if (!(await withTenantApi(host, tenant, (api) => revokeAccess(api, user)))) {
    throw new Error(`"${user}" has no access to revoke. \`tenant access list\` shows who has.`);
  }
  printOut(`Revoked the access of ${user}.`);
}

async function revokeAdmin(host: KubeClient, tenant: TenantName): Promise<void> {
  const worksUntil = await (await import('../../controller/tenants/access/revoke-admin.ts')).revokeAdmin(host, tenant);
  if (worksUntil === undefined)
    return printOut('Replaced the admin kubeconfig. Its earlier copies have no rights now.');
  throw new Error(
    `The admin kubeconfig was replaced, but the old one is of release 0.1 and cannot be revoked: it works until ${worksUntil}, or until \`tenant rotate\`.`,
  );
}

async function withTenantApi<Result>(
  host: KubeClient,
  tenant: TenantName,
  action: (api: KubeClient) => Promise<Result>,
): Promise<Result> {
  const api = await (await reach()).connectToTenant(host, tenant);
  return action(api).finally(api.close);
}

function userName(text: string): string {
  if (text.trim() === '' || text.length > 256) throw new InvalidArgumentError('Expected 1 to 256 characters.');
  return text;
}

/** Kubernetes issues no token for less than ten minutes. */
function lifetime(text: string): number {
  const seconds = durationSeconds(text);
  if (seconds < 600 || seconds > 366 * DAY_SECONDS) throw new InvalidArgumentError('Expected 10m to 8784h.');
  return seconds;
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
