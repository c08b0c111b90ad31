import { type Command, Option } from 'commander';
import { label } from './render.ts';
import type { ExplainSyncOptions } from './run-explain-sync.ts';

export function addExplainSyncCommand(program: Command): void {
  program
    .command('explain-sync')
    .description("Predict, offline, what a tenant's object is called on the host, or with -f what the host gets")
    .requiredOption('--tenant <name>', "the TenantCluster's name", label)
    .requiredOption('--tenant-namespace <name>', "the TenantCluster's namespace, where mirrors land", label)
    .option('--name <name>', "the object's name in the tenant; with -f, translate only objects of this name")
    .option('--virtual-namespace <name>', "the object's namespace in the tenant", label, 'default')
    .option('--kind <kind>', "the object's kind (default: Pod); with -f, translate only this kind")
    .option('-f, --filename <file...>', 'manifests to translate, or - for standard input')
    .addOption(
      new Option('--level <level>', 'the isolation level, unless the files hold an IsolationProfile')
        .choices(['baseline', 'restricted', 'sandboxed'])
        .default('restricted'),
    )
    .action(async (options: ExplainSyncOptions) => {
      const { explainSync } = await import('./run-explain-sync.ts');
      await explainSync(options);
    });
}
