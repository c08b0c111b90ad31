import { type Command, Option } from 'commander';
import { DEFAULT_RETRIES } from '../../../clients/typescript/src/requests/settings.ts';
import { wholeNumber } from '../../server-option.ts';
import { readFilters } from '../filters.ts';
import { commaSeparated, connectedCommand, seconds, withClient, withExamples } from '../gateway-command.ts';
import { type ClaimFlags, claimOptions, withChoiceFlags } from '../task-claims.ts';
import { collectUpstream, type UpstreamVariables } from './environment.ts';
import type { Launcher, RunControl } from './launcher.ts';
import type { Runner } from './run-tasks.ts';

interface RunFlags extends ClaimFlags {
  concurrency: number;
  drain?: boolean;
  retryAfter?: number;
  grace: number;
  ownToken?: boolean;
  upstream?: UpstreamVariables[];
  pod?: string;
  namespace?: string;
  kubeconfig?: string;
  audience: string;
  startTimeout: number;
}

const POD_FLAGS = 'A pod for each task:';

export function addRunCommand(parent: Command): void {
  const description = 'Run a command or a pod for each ready task. Exit 0 is done, any other a failure';
  const run = connectedCommand(parent, 'run', description)
    .usage('<class> <task> [options] (-- <command...> | --pod <template>)')
    .argument('<class>', "the class's name")
    .argument('<task>', "the task's name")
    .argument('[command...]', 'a program and its arguments. It gets the record as JSON on standard input');
  withExamples(run, [
    'task run incidents remediation --where status=open --concurrency 4 -- ./remediate.sh',
    `task run incidents remediation --drain -- sh -c 'slateplane record write incidents "$SLATEPLANE_RECORD_ID" findings=seen'`,
    'task run incidents remediation --concurrency 4 --pod fixer.yaml',
  ]);
  withRunnerFlags(run)
    .option('--drain', 'exit once no task is ready and no job is running')
    .option('--wait <duration>', 'with --drain, first wait this long for another task, at most 25s', seconds)
    .addOption(
      new Option('--grace <duration>', 'the time between SIGTERM and SIGKILL when a command is stopped')
        .argParser(seconds)
        .default(10, '10s'),
    )
    .option('--own-token', "give the command this runner's own token, in place of one for its task alone")
    .optionsGroup(POD_FLAGS)
    .addOption(new Option('--pod <template>', 'a file with the Pod to make').conflicts(['grace', 'ownToken']))
    .option('-n, --namespace <name>', "where to make pods (default: the template's, or else the context's)")
    .option('--kubeconfig <file>', "default: $KUBECONFIG, the runner's own service account, or ~/.kube/config");
  withPodFlags(run).action((className: string, task: string, [program, ...args]: string[], flags: RunFlags) => {
    if (flags.pod !== undefined) {
      if (program !== undefined) run.error('error: give a command or --pod, not both');
      return runPods(className, task, flags.pod, flags);
    }
    const stray = run.options.find(
      (option) => option.helpGroupHeading === POD_FLAGS && run.getOptionValueSource(option.attributeName()) === 'cli',
    );
    if (stray) run.error(`error: ${stray.long} needs --pod`);
    if (program === undefined) return run.error("error: missing required argument 'command', or --pod");
    return runCommands(className, task, [program, ...args], flags);
  });
}

/** The flags that `render runner` passes on. */
export function withRunnerFlags(command: Command): Command {
  return withChoiceFlags(command)
    .option('--fields <a,b>', 'give each job only these fields', commaSeparated)
    .option('--concurrency <count>', 'jobs at once', wholeNumber(), 1)
    .option('--retry-after <duration>', "the delay after a failure (default: the task's backoff, or else 30s)", seconds)
    .option(
      '--upstream <name=PREFIX>',
      'set PREFIX_BASE_URL and PREFIX_API_KEY for this upstream (repeatable)',
      collectUpstream,
    );
}

export function withPodFlags(command: Command): Command {
  return command
    .addOption(
      new Option('--start-timeout <duration>', 'free the task of a pod that has not started by then')
        .argParser(seconds)
        .default(600, '10m'),
    )
    .option('--audience <name>', "the gateway's, for a runner that is known by its service account", 'slateplane');
}

async function runCommands(className: string, task: string, command: [string, ...string[]], flags: RunFlags) {
  const { defaultWorkerName } = await import('./run-tasks.ts');
  const { processLauncher } = await import('./process-launcher.ts');
  await runPool(className, task, { ...flags, worker: flags.worker || defaultWorkerName() }, (runner, control) =>
    processLauncher(runner, control, command, flags.grace),
  );
}

async function runPods(className: string, task: string, file: string, flags: RunFlags): Promise<void> {
  const { readTemplate } = await import('./pods/template.ts');
  const { openCluster, ownTokens } = await import('./pods/cluster.ts');
  const { podLauncher } = await import('./pods/pod-launcher.ts');
  const template = await readTemplate(file, flags.upstream ?? []);
  const cluster = await openCluster(flags.kubeconfig, flags.namespace ?? template.pod.metadata.namespace);
  try {
    const hasToken = flags.tokenFile || process.env.SLATEPLANE_TOKEN || process.env.SLATEPLANE_TOKEN_FILE;
    const token = hasToken ? undefined : await ownTokens(cluster, flags.audience);
    // The same after a restart, since it is part of each lease's owner.
    const worker = flags.worker || template.pod.metadata.name;
    await runPool(className, task, { ...flags, token, worker }, (runner, control) =>
      podLauncher(runner, control, { cluster, template, startTimeoutSeconds: flags.startTimeout }),
    );
  } finally {
    cluster.close();
  }
}

async function runPool(
  className: string,
  task: string,
  flags: RunFlags,
  createLauncher: (runner: Runner, control: RunControl) => Launcher,
): Promise<void> {
  const { runTasks } = await import('./run-tasks.ts');
  // A runner is patient with the gateway, as any pool is.
  const connection = { ...flags, retries: DEFAULT_RETRIES };
  await withClient(connection, (client) => {
    const records = client.class(className);
    const { fields, ...choice } = claimOptions(flags);
    const { concurrency, drain, retryAfter, ownToken: sharesOwnToken = false, upstream: upstreams = [] } = flags;
    const readWhere = () => readFilters(records, flags);
    const runner = { client, records, task, fields, connection, sharesOwnToken, upstreams, readWhere };
    const options = { ...choice, concurrency, drain, retry_after_seconds: retryAfter };
    return runTasks(runner, (control) => createLauncher(runner, control), options);
  });
}
