import { identityPatternProblem } from '../../identity/patterns.ts';
import type { Role } from '../context-class.ts';
import { quote, type SpecValue } from '../spec-value.ts';
import { validateRoleRecords } from './role-records.ts';
import type { DeclaredFields } from './rules.ts';

export const ROLE_KEYS = {
  identities: 'Who has the role: identities such as `apikey:triager`, or patterns such as `sa:agents/*`.',
  records:
    'Limits the role to the records whose immutable fields have these values: constants, `$name`, `$group` or `$tenant`.',
  read: 'The fields that it may read, or `["*"]` for all.',
  write: 'The fields that it may write.',
  claim: 'The tasks that it may claim. It must be able to read them.',
  manage: 'The tasks that it may cancel, reopen, pause and resume. It must be able to read them.',
  delete: 'With `true`, it may delete records.',
  description: 'What the role is for. Its callers and their models see it.',
};

export function validateRoles(roles: SpecValue, fields: DeclaredFields): Role[] {
  return roles.entries().map(([name, spec]) => {
    spec.checkName(name);
    spec.hasOnly(ROLE_KEYS);
    const identities = validateIdentities(spec.at('identities'));
    const records = validateRoleRecords(spec, identities, fields);
    const read = validateScope(spec, 'read', fields);
    const write = validateScope(spec, 'write', fields);
    const claim = validateScope(spec, 'claim', fields);
    for (const [task, item] of claim) {
      if (read.has(task)) continue;
      item.error(`the role may claim ${quote(task)} but not read it, which a fence needs: add it to "read"`);
    }
    const manage = validateScope(spec, 'manage', fields);
    for (const [task, item] of manage) {
      if (!read.has(task)) item.error(`the role may manage ${quote(task)} but not read it: add it to "read"`);
    }
    for (const [written, item] of write) {
      const field = fields.get(written);
      const unread = field && 'reliesOn' in field ? field.reliesOn?.find((other) => !read.has(other)) : undefined;
      if (unread === undefined) continue;
      item.warn(`the role cannot set ${quote(written)} without reading ${quote(unread)}, on which it relies`);
    }
    return {
      name,
      ...spec.description(),
      identities,
      ...(records.length > 0 && { records }),
      read: [...read.keys()],
      write: [...write.keys()],
      claim: [...claim.keys()],
      ...(manage.size > 0 && { manage: [...manage.keys()] }),
      ...(spec.at('delete').flag() && { delete: true }),
    };
  });
}

function validateIdentities(identities: SpecValue): string[] {
  const patterns = new Set<string>();
  for (const item of identities.items()) {
    const pattern = item.text();
    if (pattern === undefined) continue;
    const problem = identityPatternProblem(pattern);
    if (problem) item.error(problem);
    else patterns.add(pattern);
  }
  return [...patterns];
}

/** The fields on which the verb has an effect, each with the list item that grants it. */
function validateScope(
  role: SpecValue,
  verb: 'read' | 'write' | 'claim' | 'manage',
  fields: DeclaredFields,
): Map<string, SpecValue> {
  const names = [...fields.keys()];
  const applies = (name: string) => verb === 'read' || (fields.get(name)?.mode === 'task') === (verb !== 'write');
  const granted = new Map<string, SpecValue>();
  let hasAll = false;
  for (const item of role.at(verb).items()) {
    if (item.value === '*') {
      if (hasAll) continue;
      hasAll = true;
      for (const name of names.filter(applies)) granted.set(name, item);
      continue;
    }
    const name = typeof item.value === 'string' && fields.has(item.value) ? item.value : item.oneOf(names, 'a field');
    if (name === undefined) continue;
    if (applies(name)) granted.set(name, item);
    else if (verb === 'write') item.warn(`has no effect: ${quote(name)} is a task, which is claimed and never written`);
    else if (fields.get(name) && verb === 'manage') item.error(`${quote(name)} is not a task field`);
    else if (fields.get(name)) item.warn(`has no effect: ${quote(name)} is not a task`);
  }
  return granted;
}
