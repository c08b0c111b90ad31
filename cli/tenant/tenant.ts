import { mkdtemp, open, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { InvalidArgumentError, Option } from 'commander';
import type { KubeClient } from '../../controller/kube/client/kube-client.ts';
import type { TenantName } from '../../controller/model/names.ts';
import type { TenantAccess } from '../../controller/tenants/pki/kubeconfig.ts';
import { messageOf } from '../../shared/message-of.ts';
import { durationSeconds, portNumber } from '../server-option.ts';
import { stopSignal } from '../stop-signal.ts';
import { printError, printOut } from '../terminal.ts';
import { addAccessCommands } from './access-commands.ts';
import { addFleetCommands } from './fleet-commands.ts';
import { type HostOptions, tenantSubcommand, withHost } from './host.ts';
import { addRotateCommand } from './rotate-command.ts';
import { addSleepCommands, waiting } from './sleep-commands.ts';
import { addSnapshotCommands } from './snapshot-commands.ts';
import { addTenantSyncCommands } from './sync-commands.ts';

const HOUR_SECONDS = 3600;
export function addTenantCommand(program: Command): void {
  const tenant = program
    .command('tenant')
    .description("List tenants, reach one's API, put it to sleep, save or copy its objects, and look into its sync");

  tenantSubcommand(tenant, 'kubeconfig')
    .description("Print the tenant's admin kubeconfig")
    .option('--external', "point it at the tenant's load balancer")
    .action((name: string, options: HostOptions & { external?: boolean }) =>
      withHost(name, options, (host, at) => printKubeconfig(host, at, options)),
    );

  tenantSubcommand(tenant, 'connect')
    .description("Forward a local port to the tenant's API, and write a kubeconfig for it. It wakes an idle tenant")
    .option('--as <file>', "use this kubeconfig of `tenant access grant`, and not the admin's")
    .option('--port <port>', 'local port (default: a free one)', portNumber)
    .option('-o, --output <file>', 'where to write the kubeconfig (default: a temporary file, removed at the end)')
    .action((name: string, options: HostOptions & ConnectOptions) =>
      withHost(name, options, (host, at) => connect(host, at, options)),
    );

  addFleetCommands(tenant);
  addAccessCommands(tenant);
  addJoinCommand(tenant);
  addRotateCommand(tenant);
  addSleepCommands(tenant);
  addSnapshotCommands(tenant);
  addTenantSyncCommands(tenant);
}

async function printKubeconfig(
  host: KubeClient,
  tenant: TenantName,
  { external }: { external?: boolean },
): Promise<void> {
  const { adminAccess, externalEndpoint } = await import('../../controller/tenants/reach-tenant.ts');
  const { writeKubeconfig } = await import('../../controller/tenants/pki/kubeconfig.ts');
  const access = await adminAccess(host, tenant);
  const server = external ? await externalEndpoint(host, tenant) : access.server;
  process.stdout.write(writeKubeconfig(tenant, { ...access, server }));
}

interface ConnectOptions {
  as?: string;
  port?: number;
  output?: string;
}

async function connect(host: KubeClient, tenant: TenantName, { as, port, output }: ConnectOptions): Promise<void> {
  const { adminAccess, openTunnel } = await import('../../controller/tenants/reach-tenant.ts');
  const { writeKubeconfig } = await import('../../controller/tenants/pki/kubeconfig.ts');
  const { untilAborted } = await import('../../controller/kube/loops/abort.ts');
  const { wakeIfIdle } = await import('../../controller/tenants/sleep/requests.ts');
  const granted = as === undefined ? undefined : await grantedAccess(as);
  await wakeIfIdle(host, tenant, waiting());
  // Read once it is awake, since waking renews a certificate that has aged.
  const access = granted ?? (await adminAccess(host, tenant));
  const stopped = stopSignal();
  const onError = (error: unknown) => printError(`slateplane: ${messageOf(error)}`);
  const tunnel = await openTunnel(host, tenant, { port, onError });
  const folder = await mkdtemp(join(tmpdir(), 'slateplane-'));
  try {
    const file = output ? resolve(output) : join(folder, 'kubeconfig');
    await writePrivately(file, writeKubeconfig(tenant, { ...access, server: tunnel.server }), tenant);
    printError(`Forwarding ${tunnel.server} to tenant ${tenant.name}. Press Ctrl-C to stop.`);
    process.stdout.write(
      `export KUBECONFIG=${/^[\w./-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`}\n`,
    );
    await untilAborted(stopped);
  } finally {
    tunnel.close();
    await rm(folder, { recursive: true });
  }
}

async function grantedAccess(file: string): Promise<TenantAccess> {
  const { readAccess } = await import('../../controller/tenants/pki/kubeconfig.ts');
  const { decodeText } = await import('../../shared/manifests/decode-text.ts');
  const access = readAccess(decodeText(await readFile(file)).text);
  if (!access) throw new Error(`${file} is not a kubeconfig that \`tenant access grant\` printed.`);
  return access;
}

/** It replaces only what an earlier `connect` wrote, so that `-o ~/.kube/config` loses nothing. */
async function writePrivately(file: string, text: string, tenant: TenantName): Promise<void> {
  const { readAccess, writeKubeconfig } = await import('../../controller/tenants/pki/kubeconfig.ts');
  const handle = await open(file, 'a+', 0o600);
  try {
    const before = await handle.readFile('utf8');
    const access = readAccess(before);
    if (before && !(access && writeKubeconfig(tenant, access) === before)) {
      throw new Error(`${file} holds something other than this tenant's kubeconfig. Name another file.`);
    }
    await handle.chmod(0o600);
    await handle.truncate();
    await handle.writeFile(text);
  } finally {
    await handle.close();
  }
}

function addJoinCommand(tenant: Command): void {
  tenantSubcommand(tenant, 'join-command')
    .description('Print the kubeadm line with which a machine joins a private tenant')
    .addOption(
      new Option('--ttl <duration>', 'how long its token works').argParser(lifetime).default(HOUR_SECONDS, '1h'),
    )
    .action((name: string, options: HostOptions & { ttl: number }) =>
      withHost(name, options, async (host, at) => {
        const { createJoinCommand } = await import('../../controller/tenants/access/join-command.ts');
        const { command, secretName, expires } = await createJoinCommand(host, at, options.ttl);
        printOut(command);
        printError(`It works until ${expires}, or until the tenant's Secret kube-system/${secretName} is deleted.`);
      }),
    );
}

function lifetime(text: string): number {
  const seconds = durationSeconds(text);
  if (seconds < 1 || seconds > 720 * HOUR_SECONDS) throw new InvalidArgumentError('Expected 1s to 720h.');
  return seconds;
}
