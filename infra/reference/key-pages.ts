import type { DescribedKeys } from '../../shared/classes/spec-value.ts';
import { FIELD_KEYS } from '../../shared/classes/validate/fields.ts';
import { NOTIFY_KEYS } from '../../shared/classes/validate/notify.ts';
import { ROLE_KEYS } from '../../shared/classes/validate/roles.ts';
import { SCHEDULE_KEYS } from '../../shared/classes/validate/schedules.ts';
import { BOUND_KEYS } from '../../shared/classes/validate/task-limits.ts';
import { CHECKPOINT_KEYS, SPEC_KEYS, TTL_KEYS } from '../../shared/classes/validate-class.ts';
import { UPSTREAM_KEYS, USAGE_KEYS } from '../../shared/upstreams/validate-upstream.ts';
import { blocks, code, table } from './markdown.ts';

function section(heading: string, keys: DescribedKeys): string {
  const rows = Object.entries(keys).map(([key, meaning]) => [code(key), meaning]);
  return blocks(`## ${heading}`, table(['Key', 'Meaning'], rows));
}

export function classKeysPage(): string {
  return blocks(
    '# Keys of a class',
    'An unknown key is an error at every depth, and a key with no value counts as absent. [The guide](../contexts/classes.md) has an example.',
    section('The spec', SPEC_KEYS),
    section('A field', FIELD_KEYS),
    section('`limits` and `groupLimits`', BOUND_KEYS),
    section('A role', ROLE_KEYS),
    section('`ttl`', TTL_KEYS),
    section('A schedule', SCHEDULE_KEYS),
    section('An entry of `notify`', NOTIFY_KEYS),
    section('`checkpoint`', CHECKPOINT_KEYS),
  );
}

export function upstreamKeysPage(): string {
  return blocks(
    '# Keys of an upstream',
    'The file of `--upstreams` maps names to upstreams. Paths in it are relative to the file. [The guide](../contexts/upstreams.md) has examples.',
    section('An upstream', UPSTREAM_KEYS),
    section('`usage`', USAGE_KEYS),
  );
}
