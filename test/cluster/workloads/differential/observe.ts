// All that a user and a pod can see of one side, as named facts. What chance decides, such as addresses, is replaced by
// the name of the object that has it, so that a wrong address is still a difference.

export type Facts = Map<string, string>;

const KINDS = [
  'pods,services,endpoints,endpointslices,configmaps,secrets,serviceaccounts,persistentvolumeclaims,resourcequotas',
  'limitranges,deployments,replicasets,statefulsets,daemonsets,controllerrevisions,jobs,cronjobs,ingresses',
  'networkpolicies,poddisruptionbudgets,horizontalpodautoscalers,roles,rolebindings,leases',
].join();
const CLUSTER_KINDS = 'nodes,persistentvolumes,storageclasses,ingressclasses,priorityclasses,servicecidrs,csinodes';
const CHANCE =
  /^metadata\.(resourceVersion|managedFields|generation)|^data\.ca\.crt$|last-applied-configuration|last-change-trigger-time/;
/** Whether these come depends on which of two things happened first. */
const RACES =
  /^(Unhealthy|FailedMount|FailedToUpdateEndpoint.*|FailedCreate|FailedBinding|WaitForFirstConsumer|WaitForPodScheduled|ExternalProvisioning|NoPods|FailedScheduling|TaintManagerEviction)$/;

/** Each prints one fact, in the pod `client`. */
const lookUp = (name: string, type = 'a') => `nslookup -type=${type} ${name} 2>&1 | tail -n +3 | sort`;
const claimsOf = (file: string) =>
  `cut -d. -f2 ${file} | tr _- /+ | sed 's/$/==/' | base64 -d 2>/dev/null | sed -E 's/[0-9]{10}/0/g'`;
const reversed = (address: string) => `${address.split('.').reverse().join('.')}.in-addr.arpa`;
const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

function commandsFor(namespace: string, addresses: Record<string, string>) {
  const full = (name: string) => `${name}.${namespace}.svc.cluster.local`;
  const names = ['web', 'public', 'db', 'db-0.db', 'alias', 'absent'];
  return {
    ...Object.fromEntries(names.map((name) => [`dns ${name}`, lookUp(full(name))])),
    'dns SRV web': lookUp(full('_http._tcp.web'), 'srv'),
    'dns SRV db': lookUp(full('_http._tcp.db'), 'srv'),
    'dns AAAA web': lookUp(full('web'), 'aaaa'),
    'dns PTR web': lookUp(reversed(addresses['Service/web']), 'ptr'),
    'dns PTR db-0': lookUp(reversed(addresses['Pod/db-0']), 'ptr'),
    'dns pod': `${lookUp(`${addresses['Pod/db-0'].replaceAll('.', '-')}.${namespace}.pod.cluster.local`)} | grep -v Name`,
    'dns kubernetes': lookUp('kubernetes.default.svc.cluster.local'),
    'dns kube-dns': lookUp('kube-dns.kube-system.svc.cluster.local'),
    'dns SRV kube-dns': lookUp('_dns._udp.kube-dns.kube-system.svc.cluster.local', 'srv'),
    'dns version': lookUp('dns-version.cluster.local', 'txt'),
    ...Object.fromEntries(
      ['web', 'public', 'db-0.db:8080', `web.${namespace}.svc`].map((to) => [
        `http ${to}`,
        `timeout 20 wget -qO- ${to}`,
      ]),
    ),
    'http node port': `timeout 20 wget -qO- $status_hostIP:${addresses['NodePort/public']}`,
    'file /etc/resolv.conf': "tr ' ' '\\n' </etc/resolv.conf | grep : | sort; grep -v options /etc/resolv.conf",
    'file /etc/hosts': 'cat /etc/hosts',
    'file account': `ls -lL ${ACCOUNT} | cut -c1-10; ls ${ACCOUNT}; cat ${ACCOUNT}/namespace`,
    'file token': claimsOf(`${ACCOUNT}/token`),
    'file projected token': claimsOf('/mnt/projected/token'),
    'file modes': "stat -Lc '%n %a %u %g' /mnt/* /mnt/*/* | grep -v token",
    'file token mode': "stat -Lc '%a %u %g' /mnt/projected/token",
    'file contents': 'cat /mnt/secret/* /mnt/projected/COLOUR /mnt/scratch/state; od -x /mnt/settings/bytes',
    ...Object.fromEntries(
      ['labels', 'annotations', 'name', 'cpu'].map((name) => [
        `file downward ${name}`,
        `grep -v kubernetes.io/config /mnt/self/${name}`,
      ]),
    ),
    'process hostname': 'hostname; hostname -f; hostname -i',
    'process user': "id; grep -E '^(Cap|Seccomp:|NoNewPrivs)' /proc/1/status",
  };
}

/** What users type. A refusal is a fact too. */
const kubectlCalls = (node: string, namespace: string) => ({
  logs: ['logs', 'job/migrate'],
  'logs of a waiting pod': ['logs', 'no-image'],
  'exec in a waiting pod': ['exec', 'no-image', '--', 'true'],
  'exec exit code': ['exec', 'client', '-c', 'main', '--', 'sh', '-c', 'exit 7'],
  'exec hostname -f': ['exec', 'db-0', '--', 'hostname', '-f'],
  'exec past a NetworkPolicy': [
    'exec',
    'deployment/web',
    '-c',
    'main',
    '--',
    'sh',
    '-c',
    'nc -w 2 db-0.db 8080 -e /bin/true && echo open || echo closed',
  ],
  'proxy to a pod': ['get', '--raw', `/api/v1/namespaces/${namespace}/pods/client:8080/proxy/`],
  'proxy to a Service': ['get', '--raw', `/api/v1/namespaces/${namespace}/services/web:http/proxy/`],
  'proxy to a node': ['get', '--raw', `/api/v1/nodes/${node}/proxy/healthz`],
  'auth can-i': ['auth', 'can-i', '--list', `--as=system:serviceaccount:${namespace}:app`],
  'rollout history': ['rollout', 'history', 'statefulset/db'],
  readyz: ['get', '--raw', '/readyz'],
});

export async function observe(ns, node: string): Promise<Facts> {
  const [own, cluster, namespaces, inDefault, inSystem, leases, events] = await Promise.all(
    [
      [KINDS],
      [CLUSTER_KINDS],
      ['namespaces', ns.name, 'default', 'kube-system', 'kube-public', 'kube-node-lease'],
      ['services,endpoints,endpointslices', '-n', 'default', '--field-selector=metadata.name=kubernetes'],
      ['services,configmaps', '-n', 'kube-system'],
      ['leases', '-n', 'kube-node-lease', `--field-selector=metadata.name=${node}`],
      ['events'],
    ].map(async (args) => (await ns.get(...args)).items),
  );
  const isRelevant = ({ kind, metadata, spec }) =>
    kind === 'PersistentVolume'
      ? spec.claimRef?.namespace === ns.name
      : !kind.endsWith('Node') || metadata.name === node;
  const builtIn = inSystem.filter(({ metadata }) => !metadata.name.startsWith('coredns'));
  const objects = [...own, ...cluster.filter(isRelevant), ...namespaces, ...inDefault, ...builtIn, ...leases];
  const { steady, addresses } = namesOf(objects);

  const facts: Facts = new Map();
  const note = (name: string, value: unknown) => facts.set(steady(name), steady(String(value)));
  for (const object of objects) {
    const id = `${object.kind}/${object.metadata.name}`;
    note(id, 'exists');
    for (const [path, value] of flatten(object)) if (!CHANCE.test(path)) note(`${id} ${path}`, value);
  }
  noteEvents(events, facts, steady);
  for (const kinds of [KINDS, CLUSTER_KINDS]) {
    for (const [object, column, value] of cellsOf(await ns.kubectl('get', kinds, '-o', 'wide'))) {
      const id = [...facts.keys()].find(
        (known) =>
          known.toLowerCase() ===
          steady(object)
            .replace(/\..*\//, '/')
            .toLowerCase(),
      );
      if (id && column !== 'AGE' && column !== 'DURATION') note(`${id} column ${column}`, value);
    }
  }

  const commands = Object.entries(commandsFor(ns.name, addresses));
  const script = [
    "tr '\\0' '\\n' </proc/1/environ",
    ...commands.map(([, command]) => `echo; echo ----; ${command}`),
    'true',
  ];
  const [environment, ...outputs] = (
    await ns.kubectl('exec', 'client', '-c', 'main', '--', 'sh', '-c', script.join('\n'))
  ).split('\n----');
  for (const [, name, value] of environment.matchAll(/^([^=\n]+)=(.*)$/gm)) note(`env ${name}`, value);
  for (const [index, [name]] of commands.entries()) note(name, outputs[index].trim());
  for (const [name, args] of Object.entries(kubectlCalls(node, ns.name))) {
    note(`kubectl ${name}`, await ns.kubectl(...args).catch(({ code, stderr }) => `ends with ${code}: ${stderr}`));
  }
  for (const name of (await ns.kubectl('api-resources', '-o', 'name')).split('\n')) {
    // The host has the controller's own kinds.
    if (!/\.(tenantplane\.io|kslate\.dev)$/.test(name)) note(`api ${name}`, 'exists');
  }
  const defaults = await ns.kubectl(
    'get',
    'clusterroles,clusterrolebindings',
    '-l',
    'kubernetes.io/bootstrapping',
    '-o',
    'name',
  );
  for (const name of defaults.split('\n')) note(name, 'exists');
  return facts;
}

/** `steady` rewrites a text so that it holds nothing that chance decided. */
function namesOf(objects) {
  const names = new Map<string, string>();
  const addresses: Record<string, string> = {};
  for (const { kind, metadata, spec, status } of objects) {
    const isGenerated = metadata.generateName && !metadata.labels?.['apps.kubernetes.io/pod-index'];
    const name = isGenerated
      ? `${metadata.generateName}x`
      : kind === 'PersistentVolume'
        ? `of-${spec.claimRef.name}`
        : metadata.name;
    if (name !== metadata.name) names.set(metadata.name, name);
    names.set(metadata.uid, `<uid of ${name}>`);
    const address = { Service: spec?.clusterIP, Pod: status?.podIP }[kind];
    if (address && address !== 'None') {
      addresses[`${kind}/${name}`] = address;
      names.set(address, `<${kind}/${name}>`);
      names.set(reversed(address), `<reverse of ${kind}/${name}>`);
    }
    const nodePort = kind === 'Service' && spec.ports?.[0].nodePort;
    if (nodePort) {
      addresses[`NodePort/${name}`] = nodePort;
      names.set(String(nodePort), '<node port>');
    }
  }
  const known = [...names.keys()].sort((a, b) => b.length - a.length).map((text) => text.replaceAll('.', '\\.'));
  const pattern = new RegExp(`(?<![\\d.])(${known.join('|')})(?!\\d)`, 'g');
  const steady = (text: string) =>
    text
      .replace(pattern, (found) => names.get(found))
      .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, '<uid>')
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, '<time>')
      .replace(/containerd:\/\/\w{64}/g, '<container>')
      .replace(/kube-api-access-\w{5}/g, 'kube-api-access');
  return { steady, addresses };
}

/** An item of a list goes by its type or name, where it has one, since their order means nothing. */
function flatten(value, path = ''): [string, unknown][] {
  if (typeof value !== 'object' || value === null) return [[path, value]];
  if (!Array.isArray(value))
    return Object.entries(value).flatMap(([key, inner]) => flatten(inner, path ? `${path}.${key}` : key));
  return value.flatMap((item, index) => flatten(item, `${path}[${item?.type ?? item?.name ?? index}]`));
}

function noteEvents(events, facts: Facts, steady: (text: string) => string) {
  const lines = new Map<string, Set<string>>();
  for (const { involvedObject: about, reason, type, message, source, reportingComponent } of events) {
    if (RACES.test(reason) && about.name !== 'no-node') continue;
    const name = steady(`${about.kind}/${about.name} event ${reason}`);
    const line = steady(
      `${type} from ${source?.component || reportingComponent} on ${about.fieldPath ?? 'it'}: ${message}`,
    );
    lines.set(name, (lines.get(name) ?? new Set()).add(line));
  }
  for (const [name, all] of lines) facts.set(name, [...all].sort().join('\n'));
}

/** Of kubectl's tables, as object, column and value. */
function cellsOf(tables: string): string[][] {
  return tables.split('\n\n').flatMap((table) => {
    const [header, ...rows] = table.split('\n');
    const columns = [...header.matchAll(/\S+( \S+)*/g)];
    return rows.flatMap((row) => {
      const [object, ...cells] = columns.map(({ index }, at) => row.slice(index, columns[at + 1]?.index).trim());
      return cells.map((cell, at) => [object.replace(' (default)', ''), columns[at + 1][0], cell]);
    });
  });
}
