import { resolve } from 'node:path';
import { InvalidArgumentError } from 'commander';
import type { Claim } from '../../../clients/typescript/src/index.ts';
import { resolveSettings } from '../../../clients/typescript/src/requests/settings.ts';
import { fenceVariables } from '../fence.ts';
import { clientOptions, type GatewayFlags } from '../gateway-command.ts';

/** An upstream, and how the variables that a vendor's SDK reads begin. */
export interface UpstreamVariables {
  name: string;
  prefix: string;
}

/** What a runner passes on to each command. */
export interface Handover {
  connection: Omit<GatewayFlags, 'output'>;
  /** The command gets the runner's own token, and not only that of its lease. */
  sharesOwnToken: boolean;
  upstreams: UpstreamVariables[];
}

/** Reads one `--upstream NAME=PREFIX`. */
export function collectUpstream(text: string, earlier: UpstreamVariables[] = []): UpstreamVariables[] {
  const [, name, prefix] = /^([^=]+)=([A-Za-z_]\w*)$/.exec(text) ?? [];
  if (!name || !prefix) throw new InvalidArgumentError('It has the form NAME=PREFIX, as in model=ANTHROPIC.');
  if (earlier.some((one) => one.prefix === prefix)) throw new InvalidArgumentError(`${prefix} is given twice.`);
  return [...earlier, { name, prefix }];
}

export function needsLeaseToken({ sharesOwnToken, upstreams }: Handover): boolean {
  return !sharesOwnToken || upstreams.length > 0;
}

/** What a job is told of its claim, in a process or in a pod. */
export function jobVariables(
  { connection, sharesOwnToken, upstreams }: Handover,
  className: string,
  task: string,
  { id, version, token = '', traceparent }: Pick<Claim, 'id' | 'version' | 'token' | 'traceparent'>,
): Record<string, string> {
  const { url } = resolveSettings(clientOptions(connection));
  const forUpstreams = upstreams.flatMap(({ name, prefix }) => [
    [`${prefix}_BASE_URL`, `${url}/v1/upstreams/${encodeURIComponent(name)}`],
    [`${prefix}_API_KEY`, token],
  ]);
  return {
    ...(!sharesOwnToken && { SLATEPLANE_TOKEN: token }),
    ...Object.fromEntries(forUpstreams),
    ...(traceparent && { TRACEPARENT: traceparent }),
    SLATEPLANE_URL: connection.url ?? url,
    SLATEPLANE_WORKER: connection.worker ?? '',
    SLATEPLANE_TASK: task,
    ...fenceVariables(className, id, { field: task, version }),
  };
}

/** What a command gets of the runner's own environment. */
export async function inheritedVariables({ connection, sharesOwnToken }: Handover): Promise<NodeJS.ProcessEnv> {
  const { tokenFile } = connection;
  if (sharesOwnToken) {
    return {
      ...process.env,
      ...(tokenFile && { SLATEPLANE_TOKEN: undefined, SLATEPLANE_TOKEN_FILE: resolve(tokenFile) }),
    };
  }
  const { authorization } = await resolveSettings(clientOptions(connection)).credentials();
  return withoutOwnToken(authorization, tokenFile);
}

/** The runner's variables, but for any that holds one of its tokens or names a token's file, whatever it is called. */
function withoutOwnToken(authorization = '', tokenFile: string | undefined): NodeJS.ProcessEnv {
  // With DATABASE_URL, `slateplane key create` would give the command any authority.
  const { SLATEPLANE_TOKEN, SLATEPLANE_TOKEN_FILE, DATABASE_URL: _database, ...others } = process.env;
  const tokens = [authorization.replace('Bearer ', ''), SLATEPLANE_TOKEN?.trim()].flatMap((token) => token || []);
  const files = [tokenFile, SLATEPLANE_TOKEN_FILE].flatMap((file) => (file ? resolve(file) : []));
  const leadsToToken = (value = ''): boolean =>
    tokens.some((token) => value.includes(token)) || files.includes(resolve(value));
  return Object.fromEntries(Object.entries(others).filter(([, value]) => !leadsToToken(value)));
}
