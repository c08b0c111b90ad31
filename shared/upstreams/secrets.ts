// The secrets of the operator's file. No error quotes one.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { SpecValue } from '../classes/spec-value.ts';
import { decodeText } from '../manifests/decode-text.ts';
import { isMapping } from '../manifests/key-path.ts';

export const PRINTABLE = /^[ -~]*$/;
const SHORTEST_SIGNING_KEY = 24;
/** How soon a secret's file is read again, so that a rotation needs no restart. */
const REREAD_MS = 1000;

/** Where the file's `env` and `file` are looked up. */
export interface Surroundings {
  environment: NodeJS.ProcessEnv;
  directory: string;
}

/** For `{ env }` or `{ file }`: the function that gives the current secret. It is tried once. */
export async function validateSecret<Secret>(
  spec: SpecValue,
  { environment, directory }: Surroundings,
  parse: (text: string) => Secret,
): Promise<(() => Promise<Secret>) | undefined> {
  const [variable, file] = [spec.at('env').text(), spec.at('file').text()];
  const read =
    file === undefined
      ? async () => secretIn(environment[variable ?? ''], 'the variable')
      : followFile(resolve(directory, file));
  const secret = async (): Promise<Secret> => parse(await read());
  try {
    await secret();
    return secret;
  } catch (error) {
    // A name in capitals is no key that was pasted here by mistake.
    const named = /^[A-Z_][A-Z\d_]*$/.test(variable ?? '') ? `${variable}: ` : '';
    return spec.at(file === undefined ? 'env' : 'file').error(named + (error as Error).message);
  }
}

function followFile(path: string): () => Promise<string> {
  async function read(): Promise<string> {
    const bytes = await readFile(path).catch((error) => {
      throw new Error(`the secret's file cannot be read (${error.code})`);
    });
    return secretIn(decodeText(bytes).text, "the secret's file");
  }
  const recent = new LRUCache<string, string>({ max: 1, ttl: REREAD_MS, fetchMethod: read });
  return () => recent.forceFetch(path);
}

function secretIn(text: string | undefined, source: string): string {
  const secret = text?.trim();
  if (!secret) throw new Error(`${source} is ${text === undefined ? 'not set' : 'empty'}`);
  if (!PRINTABLE.test(secret)) throw new Error(`${source} must hold one line of printable ASCII`);
  return secret;
}

export async function validateSigningSecret(
  spec: SpecValue,
  surroundings: Surroundings,
): Promise<(() => Promise<Buffer>) | undefined> {
  if (!spec.present) return undefined;
  if (isMapping(spec.value)) spec.hasOnly(['env', 'file']);
  if (spec.at('env').present === spec.at('file').present) return spec.error('must be { env: NAME } or { file: PATH }');
  return validateSecret(spec, surroundings, (text) => {
    const key = Buffer.from(/^(?:whsec_)?([A-Za-z0-9+/]+=*)$/.exec(text)?.[1] ?? '', 'base64');
    if (key.length >= SHORTEST_SIGNING_KEY) return key;
    const advice = 'Make one with: echo whsec_$(openssl rand -base64 32)';
    throw new Error(`the secret must be whsec_ and at least ${SHORTEST_SIGNING_KEY} bytes as base64. ${advice}`);
  });
}
