import { quote, type SpecValue } from '../classes/spec-value.ts';
import { isMapping } from '../manifests/key-path.ts';
import { isTransportHeader } from './headers.ts';
import { PRINTABLE, type Surroundings, validateSecret } from './secrets.ts';
import type { AddedHeader } from './upstream.ts';

const SOURCES = ['env', 'file', 'value'];

/** No error quotes a value, which may be a secret in the wrong place. */
export async function validateHeaders(headers: SpecValue, surroundings: Surroundings): Promise<AddedHeader[]> {
  const added: AddedHeader[] = [];
  for (const [given, spec] of headers.entries()) {
    const name = validateHeaderName(given, spec);
    if (added.some((header) => header.name === name)) spec.error('is given twice');
    const header = name === undefined ? undefined : await validateHeader(name, spec, surroundings);
    if (header) added.push(header);
  }
  return added;
}

export function validateHeaderName(given: string, spec: SpecValue): string | undefined {
  const name = given.toLowerCase();
  if (!/^[a-z0-9][\w.-]*$/.test(name)) return spec.error("is not a header's name");
  return isTransportHeader(name) ? spec.error(`the gateway sets ${quote(name)} itself`) : name;
}

async function validateHeader(
  name: string,
  spec: SpecValue,
  surroundings: Surroundings,
): Promise<AddedHeader | undefined> {
  if (isMapping(spec.value)) spec.hasOnly([...SOURCES, 'prefix']);
  if (SOURCES.filter((key) => spec.at(key).present).length !== 1) {
    return spec.error('must be { env: NAME } or { file: PATH } for a secret, or else { value: TEXT }');
  }
  const [prefix = '', value] = ['prefix', 'value'].map((key) => {
    const text = spec.at(key).text();
    return PRINTABLE.test(text ?? '') ? text : spec.at(key).error('must be printable ASCII');
  });
  if (value?.includes('${'))
    return spec.at('value').error('is sent as it is written. For a variable, use { env: NAME }');
  if (value !== undefined) return { name, value: prefix + value };

  const secret = await validateSecret(spec, surroundings, (text) => text);
  return secret && { name, prefix, secret };
}
