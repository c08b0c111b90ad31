import { type Command, InvalidArgumentError, Option } from 'commander';
import type { PairQuestion } from '../../controller/sync/explain/inspect-pair.ts';
import { escapeLine, printOut } from '../terminal.ts';
import { type HostOptions, tenantSubcommand, withHost } from './host.ts';

const RESOLVE_WAIT_MS = 30_000;

type PairOptions = HostOptions & { virtualNamespace: string };
type ObjectArgument = { kind: string; name: string };

export function addTenantSyncCommands(tenant: Command): void {
  pairSubcommand(tenant, 'explain')
    .description('Tell why an object of the tenant is or is not on the host')
    .action((name: string, object: ObjectArgument, options: PairOptions) =>
      withPair(name, object, options, async (question) => {
        const { explainPair } = await import('../../controller/sync/explain/explain-pair.ts');
        return (await explainPair(question)).map(({ label, text }) => `${label}:`.padEnd(10) + text);
      }),
    );

  pairSubcommand(tenant, 'resolve')
    .description('Decide a conflict: one side is kept, and the other is overwritten')
    .addOption(new Option('--keep <side>', 'whose content stays').choices(['tenant', 'host']).makeOptionMandatory())
    .action((name: string, object: ObjectArgument, options: PairOptions & { keep: 'tenant' | 'host' }) =>
      withPair(name, object, options, async (question) => {
        const { resolveConflict } = await import('../../controller/sync/explain/resolve-conflict.ts');
        return [await resolveConflict(question, options.keep, RESOLVE_WAIT_MS)];
      }),
    );
}

function pairSubcommand(parent: Command, name: string): Command {
  return tenantSubcommand(parent, name)
    .argument('<kind/name>', 'the object, as the tenant names it: configmap/settings', objectArgument)
    .option('--virtual-namespace <name>', "the object's namespace in the tenant", 'default');
}

function objectArgument(text: string): ObjectArgument {
  const [, kind, name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!kind || !name) throw new InvalidArgumentError('Expected a kind and a name, such as configmap/settings.');
  return { kind, name };
}

function withPair(
  tenantName: string,
  { kind, name }: ObjectArgument,
  options: PairOptions,
  answer: (question: PairQuestion) => Promise<string[]>,
): Promise<void> {
  return withHost(tenantName, options, async (host, tenant) => {
    const { connectToTenant, getTenant } = await import('../../controller/tenants/reach-tenant.ts');
    const cluster = await getTenant(host, tenant);
    const api = await connectToTenant(host, tenant);
    try {
      const lines = await answer({ host, api, cluster, kind, at: { namespace: options.virtualNamespace, name } });
      // A tenant writes its own Events, and must not get to send control codes to an admin's terminal.
      for (const line of lines) printOut(escapeLine(line));
    } finally {
      api.close();
    }
  });
}
