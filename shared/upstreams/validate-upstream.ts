import { resolve } from 'node:path';
import type { SchemaObject } from 'ajv';
import { type Findings, quote, SpecValue } from '../classes/spec-value.ts';
import { checkUpstreamName } from '../classes/validate/task-upstreams.ts';
import { isTrustedTransport } from '../identity/oidc-discovery.ts';
import { isMapping } from '../manifests/key-path.ts';
import { readManifestFiles } from '../manifests/read-manifest-files.ts';
import { messageOf } from '../message-of.ts';
import { keysOf } from '../schemas/pointers.ts';
import { compileBodySchema } from './body-schema.ts';
import { pathProblem } from './paths.ts';
import { type Surroundings, validateSigningSecret } from './secrets.ts';
import { anthropic } from './shipped/anthropic.ts';
import { openai } from './shipped/openai.ts';
import type { Preset } from './shipped/schema-parts.ts';
import type { AllowedCall, BodyCheck, Upstream, Usage } from './upstream.ts';
import { validateHeaderName, validateHeaders } from './validate-headers.ts';

const PRESETS = { anthropic, openai };
const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'];
const HIGHEST_RESERVE = 1e12;

export const UPSTREAM_KEYS = {
  preset: `Starts from a shipped upstream: ${Object.keys(PRESETS).join(' or ')}. Your keys replace its own. Under \`headers\` and \`usage\` that goes key by key, and your \`requestSchema\` holds beside its own.`,
  url: "Required, unless the preset has it. A call's path is added to it.",
  insecure: 'With `true`, `url` may be `http://` although it is not on loopback.',
  headers:
    "Headers that replace the caller's. A secret is `{ env: NAME }` or `{ file: PATH }`, with an optional `prefix`. Other text is `{ value: TEXT }`.",
  passHeaders:
    "More of the caller's headers to send on, such as `anthropic-beta`. Without it, only `Accept`, `Accept-Language`, `Content-Type`, `User-Agent`, `traceparent` and names that end in `-Version` go out.",
  classes: 'Required. The classes that may name it, each as `NAMESPACE/NAME` or `NAMESPACE/*`.',
  allow: 'Required, unless the preset has it. Methods and paths, such as `POST /comments`. A path may end in `*`.',
  requestSchema:
    '`{ file: PATH }` or `{ inline: SCHEMA }`: a JSON Schema that each body must meet. It is draft 2020-12 unless `$schema` names draft 7. An unknown keyword or a `format` is an error.',
  usage: "How a call's cost is found. Without it, each call costs 1.",
  signingSecret:
    '`{ env: NAME }` or `{ file: PATH }`: the secret that signs webhooks. No task can call an upstream that has one.',
  consoleUrl: "The console's public URL, for the link in a webhook.",
};

export const USAGE_KEYS = {
  pointers:
    'JSON pointers to the numbers in a reply that add up to its cost. Each counts with its greatest value, at any depth of the JSON or of its server-sent events.',
  reserve: 'What a call holds of its budget while it is under way. Set it to the most that one call can cost.',
};

/** Judges one entry of the operator's file, and adds what is wrong with it to `findings`. */
export async function validateUpstream(
  name: string,
  entry: unknown,
  findings: Findings,
  surroundings: Surroundings,
): Promise<Upstream | undefined> {
  const given = new SpecValue(entry, [name], findings);
  checkUpstreamName(name, given);
  if (!given.hasOnly(UPSTREAM_KEYS)) return undefined;
  const presetName = given.at('preset').oneOf(['anthropic', 'openai'], 'a shipped upstream');
  if (given.at('preset').present && !presetName) return undefined;
  const preset = presetName && PRESETS[presetName];
  const spec = new SpecValue(preset ? withPreset(entry, preset) : entry, [name], findings);

  const url = validateUrl(spec.at('url').required(), spec.at('insecure').flag());
  const ownCheck = await validateRequestSchema(name, spec.at('requestSchema'), surroundings);
  const upstream = {
    name,
    headers: await validateHeaders(spec.at('headers'), surroundings),
    passHeaders: spec
      .at('passHeaders')
      .items()
      .flatMap((item) => validateHeaderName(item.text() ?? '', item) ?? []),
    classes: someOf(spec.at('classes'), 'the classes whose tasks may name it', validateClassPattern),
    allow: someOf(spec.at('allow'), 'the calls that may go out, such as "POST /v1/messages"', validateAllowed),
    bodyChecks: [preset && compileBodySchema(name, preset.schema), ownCheck].filter((check) => check !== undefined),
    usage: validateUsage(spec.at('usage')),
    signingKey: await validateSigningSecret(spec.at('signingSecret'), surroundings),
    consoleUrl: validateConsoleUrl(spec.at('consoleUrl')),
  };
  return url && { ...upstream, url };
}

/** The keys of `usage` and `headers` are replaced one by one. An empty key replaces nothing, since it is absent. */
function withPreset(entry: unknown, { keys }: Preset): Record<string, unknown> {
  const over = (base: unknown, own: unknown): Record<string, unknown> => ({
    ...(base as object),
    ...Object.fromEntries(Object.entries(own as object).filter(([, value]) => value !== null)),
  });
  const merged = over(keys, entry);
  if (isMapping(merged.usage)) merged.usage = over(keys.usage, merged.usage);
  if (isMapping(merged.headers)) {
    const own = Object.keys(merged.headers).map((name) => name.toLowerCase());
    const kept = Object.entries(keys.headers as object).filter(([name]) => !own.includes(name));
    merged.headers = { ...Object.fromEntries(kept), ...merged.headers };
  }
  return merged;
}

function someOf<Item>(list: SpecValue, what: string, validate: (item: SpecValue) => Item | undefined): Item[] {
  const items = list.required(what).items();
  if (Array.isArray(list.value) && items.length === 0) list.error(`cannot be empty: it lists ${what}`);
  return items.flatMap((item) => validate(item) ?? []);
}

function validateUrl(spec: SpecValue, insecure: boolean | undefined): URL | undefined {
  const text = spec.text();
  if (text === undefined) return undefined;
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) return spec.error('must be a URL that starts with https://');
  const url = new URL(text);
  if (url.username || url.password || url.search || url.hash) {
    return spec.error('cannot have a login, a query or a fragment. A secret goes in "headers"');
  }
  if (isTrustedTransport(url) || insecure) return url;
  return spec.error('would send the secret unencrypted. Use https://, or add "insecure: true"');
}

function validateConsoleUrl(spec: SpecValue): string | undefined {
  const text = spec.text();
  if (text === undefined || (/^https?:\/\/[^#\s]+$/i.test(text) && URL.canParse(text))) return text;
  return spec.error(
    'must be the address at which people open the console, such as https://gateway.example.com/console',
  );
}

function validateClassPattern(spec: SpecValue): string | undefined {
  const text = spec.text();
  if (text === undefined || /^[a-z0-9-]+\/([a-z0-9.-]+|\*)$/.test(text)) return text;
  return spec.error(`${quote(text)} must be NAMESPACE/NAME or NAMESPACE/*, as in "default/requests"`);
}

function validateAllowed(spec: SpecValue): AllowedCall | undefined {
  const text = spec.text();
  if (text === undefined) return undefined;
  const [, method = '', path = ''] = /^(\S+)\s+(\S+)$/.exec(text.trim()) ?? [];
  if (!METHODS.includes(method)) return spec.error(`${quote(text)} must be one of ${METHODS.join(', ')}, and a path`);
  const problem = path.slice(0, -1).includes('*') ? 'can have "*" only at its end' : pathProblem(path);
  return problem ? spec.error(`the path ${quote(path)} ${problem}`) : { method, path };
}

async function validateRequestSchema(
  name: string,
  spec: SpecValue,
  { directory }: Surroundings,
): Promise<BodyCheck | undefined> {
  if (!spec.present || !spec.hasOnly(['file', 'inline'])) return undefined;
  if (spec.at('file').present === spec.at('inline').present) return spec.error('needs either "file" or "inline"');
  const file = spec.at('file').text();
  let schema = spec.at('inline').value;
  if (file !== undefined) {
    const { manifests, errors } = await readManifestFiles([resolve(directory, file)]);
    if (errors.length > 0) return spec.at('file').error(errors.join('; '));
    schema = manifests.length === 1 ? manifests[0]?.object : undefined;
  }
  if (!isMapping(schema)) return spec.error('must give one JSON Schema, as a mapping');
  try {
    return compileBodySchema(name, schema as SchemaObject);
  } catch (error) {
    return spec.error(`is not a valid JSON Schema: ${messageOf(error)}`);
  }
}

function validateUsage(spec: SpecValue): Usage | undefined {
  if (!spec.present || !spec.hasOnly(USAGE_KEYS)) return undefined;
  const pointers = someOf(spec.at('pointers'), 'where a reply has its usage, such as /usage/total_tokens', (item) => {
    const text = item.text();
    if (text === undefined || /^(\/([^~/]|~[01])+)+$/.test(text)) return text;
    return item.error(`${quote(text)} must be a JSON pointer, such as /usage/total_tokens`);
  });
  const reserve = spec.at('reserve').required('what a call holds while it is under way').wholeNumber(HIGHEST_RESERVE);
  return reserve === undefined ? undefined : { pointers: [...new Set(pointers)].map(keysOf), reserve };
}
