import { isIP } from 'node:net';
import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_IMAGES, parseK3sImages } from '../../controller/tenants/control-plane/images.ts';
import { messageOf } from '../../shared/message-of.ts';
import { serverOption, wholeNumber } from '../server-option.ts';

/** The flags of `controller` that make up TenantSettings. */
export function addTenantOptions(command: Command): Command {
  return command
    .addOption(
      serverOption('--k3s-image <images>', 'IMAGE or v1.NN=IMAGE, comma-separated; with no tag, the usual one is added')
        .argParser(k3sImages)
        .default(DEFAULT_IMAGES.k3s),
    )
    .addOption(serverOption('--etcd-image <image>', "for tenants' own etcd").default(DEFAULT_IMAGES.etcd))
    .addOption(serverOption('--coredns-image <image>', "for tenants' own DNS").default(DEFAULT_IMAGES.coredns))
    .addOption(serverOption('--cluster-domain <domain>', "the host's DNS domain").default('cluster.local'))
    .addOption(
      serverOption('--service-cidr <ranges>', "the host's Service range, if it does not reveal it").argParser(ranges),
    )
    .addOption(
      serverOption('--restart-concurrency <count>', 'control planes that an upgrade restarts at once; 0 holds them all')
        .argParser(wholeNumber(1000))
        .default(2),
    );
}

function k3sImages(text: string): string {
  try {
    parseK3sImages(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
  return text;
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
