import { isIP } from 'node:net';
import { type Command, InvalidArgumentError, type Option } from 'commander';
import * as v from 'valibot';
import { DEFAULT_IMAGES, parseImages } from '../../controller/tenants/control-plane/images.ts';
import { TAGS } from '../../controller/tenants/control-plane/versions.ts';
import type { Placement } from '../../controller/tenants/settings.ts';
import { messageOf } from '../../shared/message-of.ts';
import { serverOption, wholeNumber } from '../server-option.ts';

/** The flags of `controller` that make up TenantSettings. */
export function addTenantOptions(command: Command): Command {
  return command
    .addOption(imageOption('--k3s-image', DEFAULT_IMAGES.k3s, TAGS.k3s))
    .addOption(imageOption('--kube-apiserver-image', DEFAULT_IMAGES.kubeApiserver, TAGS.kubernetes))
    .addOption(imageOption('--kube-controller-manager-image', DEFAULT_IMAGES.kubeControllerManager, TAGS.kubernetes))
    .addOption(imageOption('--kube-scheduler-image', DEFAULT_IMAGES.kubeScheduler, TAGS.kubernetes))
    .addOption(imageOption('--kube-proxy-image', DEFAULT_IMAGES.kubeProxy, TAGS.kubernetes))
    .addOption(serverOption('--etcd-image <image>', "for tenants' own etcd").default(DEFAULT_IMAGES.etcd))
    .addOption(serverOption('--coredns-image <image>', "for tenants' own DNS").default(DEFAULT_IMAGES.coredns))
    .addOption(
      serverOption(
        '--control-plane-placement <json>',
        "nodeSelector, tolerations and priorityClassName of control planes' pods",
      ).argParser(placement),
    )
    .addOption(
      serverOption(
        '--control-plane-pull-secrets <names>',
        "Secrets of the controller's namespace, comma-separated",
      ).argParser((text) => text.split(/[\s,]+/).filter(Boolean)),
    )
    .addOption(serverOption('--cluster-domain <domain>', "the host's DNS domain").default('cluster.local'))
    .addOption(
      serverOption('--dns-egress <where>', "where control planes and tenants' DNS may reach port 53")
        .choices(['cluster', 'anywhere'])
        .default('cluster'),
    )
    .addOption(
      serverOption('--service-cidr <ranges>', "the host's Service range, if it does not reveal it").argParser(ranges),
    )
    .addOption(
      serverOption('--restart-concurrency <count>', 'control planes that an upgrade restarts at once; 0 holds them all')
        .argParser(wholeNumber(1000))
        .default(2),
    );
}

function imageOption(flag: string, repository: string, tags: Record<string, string>): Option {
  return serverOption(`${flag} <images>`, 'IMAGE or v1.NN=IMAGE, comma-separated; with no tag, the usual one is added')
    .argParser((text) => {
      try {
        parseImages(text, tags);
      } catch (error) {
        throw new InvalidArgumentError(messageOf(error));
      }
      return text;
    })
    .default(repository);
}

const PLACEMENT = v.pipe(
  v.string(),
  v.parseJson(),
  v.strictObject({
    nodeSelector: v.optional(v.record(v.string(), v.string())),
    tolerations: v.optional(
      v.array(
        v.strictObject({
          key: v.optional(v.string()),
          operator: v.optional(v.string()),
          value: v.optional(v.string()),
          effect: v.optional(v.string()),
          tolerationSeconds: v.optional(v.number()),
        }),
      ),
    ),
    priorityClassName: v.optional(v.string()),
  }),
);

function placement(text: string): Placement {
  const { success, output, issues } = v.safeParse(PLACEMENT, text);
  if (!success) throw new InvalidArgumentError(v.summarize(issues));
  return output;
}

function ranges(text: string): string {
  for (const range of text.split(',')) {
    const [, address = '', bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
    const family = isIP(address);
    if (family === 0 || Number(bits) > (family === 4 ? 32 : 128)) {
      throw new InvalidArgumentError('Expected a range such as 10.96.0.0/12.');
    }
  }
  return text;
}
