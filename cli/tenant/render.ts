import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  AUDIT_LEVELS,
  DEFAULT_AUDIT,
  DISTRIBUTION_NAMES,
  type DistributionName,
  TENANT_API_VERSION,
} from '../../controller/model/crds.ts';
import { TAGS } from '../../controller/tenants/control-plane/versions.ts';
import { withPodFlags, withRunnerFlags } from '../client/run/command.ts';
import type { UpstreamVariables } from '../client/run/environment.ts';
import { durationSeconds } from '../server-option.ts';

const LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const label = matching(LABEL, 'at most 63 lowercase letters, digits and hyphens');
const subdomain = matching(SUBDOMAIN, 'at most 253 lowercase letters, digits, hyphens and dots');

interface TenantOptions {
  namespace?: string;
  mode: string;
  distribution: DistributionName;
  kubernetesVersion?: string;
  isolationProfile: string;
  syncPolicy: string;
  replicas: string;
  audit: string;
  afterIdle?: string;
  template?: string;
  expiresAfter?: string;
}

interface RunnerOptions {
  pod: string;
  image: string;
  name?: string;
  namespace?: string;
  url: string;
  tokenSecret?: string;
  upstream?: UpstreamVariables[];
}

const GATEWAY_URL = 'http://slateplane-gateway.slateplane-system.svc.cluster.local:8080';

export function addRenderCommand(program: Command): void {
  const render = program.command('render').description('Print a starting manifest');

  const tenant = render
    .command('tenantcluster')
    .description('A TenantCluster')
    .argument('<name>', "the tenant's name", label)
    .option('-n, --namespace <name>', 'where its workloads land (default: the one that it is applied to)', label)
    .addOption(
      new Option('--template <name>', 'a TenantTemplate that gives its spec')
        .argParser(label)
        .conflicts(['mode', 'distribution', 'isolationProfile', 'syncPolicy', 'replicas', 'audit']),
    );
  withTenantFlags(tenant).action((name: string, options: TenantOptions) => {
    const { template, namespace, kubernetesVersion } = options;
    const spec = template
      ? {
          templateRef: { name: template },
          kubernetesVersion: kubernetesVersion && versionOf(options),
          ...timesOf(options),
        }
      : tenantSpec(options);
    return print('TenantCluster', { name, namespace }, spec);
  });

  const template = render
    .command('tenanttemplate')
    .description('A TenantTemplate, whose tenants choose their version and when they sleep')
    .argument('<name>', "the template's name", label);
  withTenantFlags(template).action((name: string, options: TenantOptions) =>
    print('TenantTemplate', { name }, { tenant: tenantSpec(options), open: ['kubernetesVersion', 'sleep'] }),
  );

  render
    .command('isolationprofile')
    .description("An IsolationProfile, with its level's controls spelled out")
    .argument('<name>', "the profile's name", subdomain)
    .addOption(choice('--level <level>', 'gives the controls', 'restricted', 'baseline', 'sandboxed'))
    .action(async (name: string, { level }: { level: 'restricted' | 'baseline' | 'sandboxed' }) => {
      const { effectiveControls } = await import('../../controller/model/effective-controls.ts');
      await print('IsolationProfile', { name }, { level, controls: effectiveControls({ level }) });
    });

  render
    .command('syncpolicy')
    .description('A SyncPolicy for the kinds that workloads need')
    .argument('<name>', "the policy's name", subdomain)
    .addOption(choice('--conflict-policy <policy>', 'for bidirectional kinds', 'manual', 'tenant-wins', 'host-wins'))
    .action((name: string, { conflictPolicy }: { conflictPolicy: string }) =>
      print('SyncPolicy', { name }, policySpec(conflictPolicy)),
    );

  addRunner(render);
}

function withTenantFlags(command: Command): Command {
  return command
    .addOption(choice('--mode <mode>', 'where its workloads run', 'shared', 'dedicated', 'private'))
    .addOption(choice('--distribution <name>', 'what serves its API', ...DISTRIBUTION_NAMES))
    .option(
      '--kubernetes-version <version>',
      `${DISTRIBUTION_NAMES.map(versionRange).join('; ')} (default: the newest)`,
    )
    .option('--isolation-profile <name>', 'its IsolationProfile', subdomain, 'restricted')
    .option('--sync-policy <name>', 'its SyncPolicy', subdomain, 'default')
    .addOption(choice('--replicas <count>', 'of the API server', '1', '2', '3', '4', '5'))
    .addOption(choice('--audit <level>', 'what its API logs of each request', ...AUDIT_LEVELS).default(DEFAULT_AUDIT))
    .option(
      '--after-idle <duration>',
      'stop all its pods once nobody has used it for this long, until a request to its API',
      duration,
    )
    .option(
      '--expires-after <duration>',
      'delete a tenant, with its data, this long after its creation, such as 72h',
      duration,
    );
}

function duration(text: string): string {
  const seconds = Math.ceil(durationSeconds(text));
  if (seconds < 10 || seconds > 87_600 * 3600) throw new InvalidArgumentError('Expected 10s to 87600h.');
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).reduce((all, [unit, count]) => (count > 0 ? `${all}${count}${unit}` : all), '');
}

function addRunner(render: Command): void {
  const command = render
    .command('runner')
    .description('A Deployment of `task run --pod`, with its service account and RBAC')
    .argument('<class>', "the class's name")
    .argument('<task>', "the task's name")
    .requiredOption('--pod <template>', 'a file with the Pod to make for each task')
    .requiredOption('--image <name>', "slateplane's image, as the chart has it")
    .option('--name <name>', "of the objects (default: the template's, and -runner)", label)
    .option('-n, --namespace <name>', "default: the template's, or else the one that it is applied to", label)
    .option('--url <url>', 'the gateway, as pods reach it', GATEWAY_URL)
    .option(
      '--token-secret <name>',
      "a Secret with the runner's key as `token`, in place of its service account",
      subdomain,
    );
  const own = command.options.length;
  withPodFlags(withRunnerFlags(command.optionsGroup('Passed on to `task run`:')));
  const passedOn: string[] = [];
  for (const option of command.options.slice(own)) {
    command.on(`option:${option.name()}`, (text: string) => passedOn.push(`${option.long}=${text}`));
  }

  command.action(async (className: string, task: string, options: RunnerOptions) => {
    const { gatewayUrl } = await import('../../clients/typescript/src/requests/settings.ts');
    const { readTemplate } = await import('../client/run/pods/template.ts');
    const { runnerManifests } = await import('./runner-manifests.ts');
    const { pod } = await readTemplate(options.pod, options.upstream ?? []);
    const { namespace = pod.metadata.namespace, name = `${pod.metadata.name}-runner`, image, tokenSecret } = options;
    // The pods go where the runner has its rights.
    const template = await toYaml({ ...pod, metadata: { ...pod.metadata, namespace: undefined } });
    const args = [className, task, `--url=${gatewayUrl(options.url)}`, `--worker=${name}`, ...passedOn];
    const manifests = runnerManifests({ name, namespace, image, template, args, tokenSecret });
    process.stdout.write((await Promise.all(manifests.map(toYaml))).join('---\n'));
  });
}

function versionRange(distribution: DistributionName): string {
  const versions = Object.keys(TAGS[distribution]);
  return `${versions[0]} to ${versions.at(-1)} for ${distribution}`;
}

function versionOf({ distribution, kubernetesVersion }: TenantOptions): string | undefined {
  const versions = Object.keys(TAGS[distribution]);
  if (kubernetesVersion === undefined) return versions.at(-1);
  const minor = /^(v1\.\d+)(\.\d+)?$/.exec(kubernetesVersion)?.[1] ?? '';
  if (versions.includes(minor)) return kubernetesVersion;
  throw new Error(`--kubernetes-version ${kubernetesVersion} is invalid. Expected ${versionRange(distribution)}.`);
}

function tenantSpec(options: TenantOptions): object {
  const { mode, distribution, isolationProfile, syncPolicy, replicas, audit } = options;
  const isPrivate = mode === 'private';
  if (isPrivate && distribution !== 'kubernetes') throw new Error('--mode private needs --distribution kubernetes.');
  if (isPrivate && options.afterIdle)
    throw new Error('--mode private does not go with --after-idle: such a tenant cannot sleep.');
  return {
    mode,
    kubernetesVersion: versionOf(options),
    isolationProfileRef: { name: isolationProfile },
    syncPolicyRef: { name: syncPolicy },
    controlPlane: {
      distribution,
      replicas: Number(replicas),
      audit,
      datastore: { type: distribution === 'k3s' && replicas === '1' ? 'sqlite' : 'etcd' },
      storage: { size: '1Gi' },
      ...(isPrivate && { expose: { loadBalancer: true } }),
    },
    networking: { egressPolicy: 'allow-same-tenant' },
    resources: { cpu: '12', memory: '12Gi' },
    ...timesOf(options),
  };
}

function timesOf({ afterIdle, expiresAfter }: TenantOptions): object {
  return { sleep: afterIdle && { afterIdle, wakeOnRequest: true }, expiresAfter };
}

function policySpec(conflictPolicy: string): object {
  const kinds = [
    ...['Pod', 'Service', 'ConfigMap', 'Secret', 'PersistentVolumeClaim'].map((kind) => ({ apiVersion: 'v1', kind })),
    ...['Ingress', 'NetworkPolicy'].map((kind) => ({ apiVersion: 'networking.k8s.io/v1', kind })),
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' },
  ];
  return {
    conflictPolicy,
    driftDetection: { enabled: true, interval: '30s' },
    explain: { recordDecisions: true, retain: 100 },
    resources: kinds.map((kind) => ({ ...kind, direction: 'toHost' })),
  };
}

async function print(kind: string, metadata: object, spec: object): Promise<void> {
  process.stdout.write(await toYaml({ apiVersion: TENANT_API_VERSION, kind, metadata, spec }));
}

export async function toYaml(manifest: object): Promise<string> {
  // The bundle gives a lazily imported CommonJS package only its default export.
  const { stringify } = (await import('yaml')).default;
  // kubectl reads YAML 1.1, where a bare `no` is not a name.
  return stringify(manifest, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}

/** The first choice is the default. */
function choice(flags: string, description: string, ...choices: string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}

function matching(pattern: RegExp, expected: string): (text: string) => string {
  return (text) => {
    if (!pattern.test(text)) throw new InvalidArgumentError(`Expected ${expected}.`);
    return text;
  };
}
