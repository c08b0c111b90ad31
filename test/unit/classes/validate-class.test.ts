import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { formatFinding } from '../../../shared/classes/findings.ts';
import { matchesIdPattern } from '../../../shared/classes/id-pattern.ts';
import { validateClass } from '../../../shared/classes/validate-class.ts';

const envelope = { apiVersion: 'kslate.dev/v1alpha1', kind: 'SharedContext', metadata: { name: 'c' } };
const fields = { status: { type: 'string', mode: 'versioned' }, job: { type: 'task' } };
const withSpec = (yaml) => ({ ...envelope, spec: { fields, ...parse(`{${yaml}}`) } });
const errorsOf = (object) => validateClass(object).errors?.map(formatFinding);

test('defaults are filled in, and "*" becomes the fields that each verb applies to', () => {
  const object = withSpec('roles: {r: {identities: [apikey:a], read: ["*"], write: ["*"], claim: ["*"]}, idle: null}');
  expect(validateClass(object)).toEqual({
    ok: true,
    warnings: [],
    contextClass: {
      name: 'c',
      namespace: 'default',
      minIdentityStrength: 'shared-secret',
      fields: [
        { name: 'status', type: 'string', mode: 'versioned', evidenceRequired: false },
        { name: 'job', mode: 'task', leaseSeconds: 300, evidenceRequired: false },
      ],
      roles: [
        { name: 'r', identities: ['apikey:a'], read: ['status', 'job'], write: ['status'], claim: ['job'] },
        { name: 'idle', identities: [], read: [], write: [], claim: [] },
      ],
      checkpoint: { required: [], sections: [] },
    },
  });
});

test.each([
  ['{mode: append}', { mode: 'append' }],
  ['{type: append, mode: append, fencedBy: job}', { mode: 'append', fencedBy: 'job' }],
  ['{mode: task, lease: 1h30m, evidence: required}', { mode: 'task', leaseSeconds: 5400, evidenceRequired: true }],
  ['{type: number, mode: versioned, enum: [1, 2.5]}', { enum: [1, 2.5] }],
  ['{type: object, mode: versioned, enum: [{a: [null]}]}', { enum: [{ a: [null] }] }],
  ['{type: array, mode: soft, minIdentityStrength: pod-bound}', { minIdentityStrength: 'pod-bound' }],
  ['{type: boolean, mode: soft, enum: null, lease: null}', { type: 'boolean' }],
])('the field %s is valid', (yaml, field) => {
  const verdict = validateClass(withSpec(`fields: {f: ${yaml}, job: {type: task}}`));
  expect(verdict.contextClass.fields[0]).toMatchObject(field);
});

test.each([
  ['{}', 'f.type: is required'],
  ['null', 'f.type: is required'],
  ['string', 'f: must be a mapping'],
  ['{mode: soft}', 'f.type: is required'],
  ['{type: string}', 'f.mode: is required for type string'],
  ['{type: strng, mode: soft}', 'f.type: "strng" is not a type (did you mean "string"?)'],
  ['{type: string, mode: append}', 'f.mode: mode append disagrees'],
  ['{type: task, mode: versioned}', 'f.mode: mode versioned disagrees'],
  ['{type: append, mode: task}', 'f.mode: mode task disagrees'],
  ['{type: append, fenced_by: job}', 'f.fenced_by: unknown key (did you mean "fencedBy"?)'],
  ['{type: append, evidence: optional}', 'f.evidence: "optional" is not an evidence rule (expected "required")'],
  ['{type: append, evidence: true}', 'f.evidence: the boolean true is not an evidence rule (expected "required")'],
  ['{type: append, minIdentityStrength: strong}', 'f.minIdentityStrength: "strong" is not'],
  ['{type: string, mode: soft, enum: [a]}', 'f.enum: only a versioned field'],
  ['{type: string, mode: versioned, enum: []}', 'f.enum: cannot be empty'],
  ['{type: string, mode: versioned, enum: a}', 'f.enum: must be a list'],
  [
    '{type: string, mode: versioned, enum: [a, true]}',
    'f.enum[1]: must be of type string, not the boolean true: quote',
  ],
  ['{type: integer, mode: versioned, enum: [1.5]}', 'f.enum[0]: must be of type integer'],
  ['{type: object, mode: versioned, enum: [null]}', 'f.enum[0]: must be of type object'],
  ['{type: integer, mode: versioned, enum: [9007199254740993]}', 'f.enum[0]: must be a finite number'],
  ['{type: number, mode: versioned, enum: [.nan]}', 'f.enum[0]: must be a finite number'],
  ['{type: array, mode: versioned, enum: [["\\0"]]}', 'f.enum[0][0]: holds NUL'],
  ['{type: object, mode: versioned, enum: [{"\\ud800": 1}]}', 'f.enum[0]["\\ud800"]: the key holds NUL or half'],
  ['{type: append, lease: 5s}', 'f.lease: only a task field'],
  ['{type: task, lease: 300}', 'f.lease: "300" is not a duration: it needs a unit, as in "300s"'],
  ['{type: task, fencedBy: job}', 'f.fencedBy: a task cannot be fenced'],
  ['{type: append, fencedBy: f}', 'f.fencedBy: "f" is not a task field'],
  ['{type: append, fencedBy: jbo}', 'f.fencedBy: "jbo" is not a field (did you mean "job"?)'],
])('the field %s has one error', (yaml, error) => {
  const object = withSpec(`fields: {f: ${yaml}, job: {type: task}}, roles: {r: {read: [f]}}`);
  expect(errorsOf(object)).toEqual([expect.stringContaining(`spec.fields.${error}`)]);
});

test.each([
  ['feilds: {}', 'feilds: unknown key (did you mean "fields"?)'],
  ['fields: {}', 'fields: needs at least one field'],
  ['fields: null', 'fields: needs at least one field'],
  ['fields: [a]', 'fields: must be a mapping'],
  ['fields: {"*": {type: append}}', 'fields["*"]: "*" stands for every field'],
  ['fields: {"": {type: append}}', 'fields[""]: a name cannot be blank'],
  ['fields: {"..": {type: task}}', 'fields[".."]: the name ".." cannot travel'],
  ['fields: {"a\\0": {type: append}}', 'fields["a\\u0000"]: the name holds NUL'],
  ['idPattern: "a)|(b"', 'idPattern: is not a Go (RE2) pattern'],
  ['idPattern: "(?=a)"', 'idPattern: is not a Go (RE2) pattern'],
  ["idPattern: '(a)\\1'", 'idPattern: is not a Go (RE2) pattern'],
  ['idPattern: ""', 'idPattern: an empty pattern'],
  ['minIdentityStrength: podbound', 'minIdentityStrength: "podbound" is not an identity strength (did you mean "pod-'],
  ['ttl: {after: 7d}', 'ttl.after: "7d" is not a duration: the largest unit is the hour, so write "168h"'],
  ['ttl: {onExpire: archive}', 'ttl.onExpire: needs ttl.after'],
  ['ttl: {after: 1h, onExpire: delete}', 'ttl.onExpire: "delete" is not'],
  ['ttl: {after: 1h, onExpiry: archive}', 'ttl.onExpiry: unknown key (did you mean "onExpire"?)'],
  ['ttl: 1h', 'ttl: must be a mapping'],
  ['roles: {r: {raed: []}}', 'roles.r.raed: unknown key (did you mean "read"?)'],
  ['roles: {r: {read: "*"}}', 'roles.r.read: must be a list'],
  ['roles: {r: {read: [null]}}', 'roles.r.read[0]: null is not a field'],
  ['roles: {r: {write: [toString]}}', 'roles.r.write[0]: "toString" is not a field'],
  ['roles: {r: {claim: [job]}}', 'roles.r.claim[0]: the role may claim "job" but not read it'],
  ['roles: {r: {read: [status], claim: ["*"]}}', 'roles.r.claim[0]: the role may claim "job" but not read it'],
  ['roles: {r: {identities: ["sa:*"]}}', 'roles.r.identities[0]: "sa:*" must have the form'],
  ['roles: {r: {}}, checkpoint: {required: [x2]}', 'checkpoint.required[0]: "x2" is not a role'],
  ['checkpoint: {sections: [1]}', 'checkpoint.sections[0]: must be a string'],
  ['checkpoint: {section: []}', 'checkpoint.section: unknown key (did you mean "sections"?)'],
])('the spec {%s} has one error', (yaml, error) => {
  expect(errorsOf(withSpec(yaml))).toEqual([expect.stringContaining(`spec.${error}`)]);
});

test.each([
  [{ metadata: undefined }, 'metadata.name: is required'],
  [{ metadata: { name: 'My_Class' } }, 'metadata.name: "My_Class" must be'],
  [{ metadata: { name: 'c', namespace: 'a.b' } }, 'metadata.namespace: "a.b" must be'],
  [{ metadata: { name: 'c', namepsace: 'a' } }, 'metadata.namepsace: unknown key (did you mean "namespace"?)'],
  [{ apiVersion: 'kslate.dev/v1' }, 'apiVersion: "kslate.dev/v1" is not a known version'],
  [{ kind: 'SharedContexts' }, 'did you mean "SharedContext"?'],
  [{ spec: undefined }, 'spec: is required'],
  [{ fields }, 'fields: unknown key'],
])('the object with %j has one error', (change, error) => {
  expect(errorsOf({ ...withSpec(''), ...change })).toEqual([expect.stringContaining(error)]);
});

test('standard metadata and a status are ignored', () => {
  const metadata = { name: 'c', namespace: 'ops', uid: 'u', generation: 2, managedFields: [{}], labels: { a: 'b' } };
  expect(validateClass({ ...withSpec(''), metadata, status: { records: 1 } }).contextClass.namespace).toBe('ops');
});

test('every error is reported, not only the first', () => {
  expect(errorsOf(withSpec('idPattern: "(", ttl: {after: 0s}, extra: 1, roles: {r: {read: [a, b]}}'))).toHaveLength(5);
});

test.each([
  ['roles: {r: {claim: [status]}}', 'roles.r.claim[0]'],
  ['roles: {r: {write: [job]}}', 'roles.r.write[0]'],
  ['fields: {a: {type: append}}, roles: {r: {}}, checkpoint: {required: [r]}', 'checkpoint.required'],
])('{%s} is valid, with a warning', (yaml, path) => {
  const { contextClass, warnings } = validateClass(withSpec(yaml));
  expect(warnings.map(formatFinding)).toEqual([expect.stringContaining(`spec.${path}: has no effect`)]);
  expect(contextClass.roles[0]).toMatchObject({ write: [], claim: [] });
});

test('__proto__ is an ordinary name for a field and a role', () => {
  const spec = JSON.parse(
    '{"fields": {"__proto__": {"type": "append"}}, "roles": {"__proto__": {"read": ["__proto__"]}}}',
  );
  expect(validateClass({ ...envelope, spec }).contextClass.roles).toMatchObject([
    { name: '__proto__', read: ['__proto__'] },
  ]);
});

test.each([
  ['a|b', 'ab', false],
  ['a|ab', 'ab', true],
  ['[a-z]+', 'abc\n', false],
  ['(?m)a$', 'a\nb', false],
  ['(?i)inc-\\d+', 'INC-7', true],
  ['\\p{Han}+', '事故', true],
  ['[[:alpha:]].', 'a😀', true],
  ['(a+)+b', 'a'.repeat(256), false],
])('the id pattern %s judges the whole of %j', (pattern, id, matches) => {
  expect(matchesIdPattern(pattern, id)).toBe(matches);
});

test('any value at any key gives errors or a class that can be stored', () => {
  const full = withSpec(`idPattern: a, ttl: {after: 1h, onExpire: archive}, checkpoint: {required: [r], sections: [s]},
    fields: {status: {type: array, mode: versioned, enum: [[a]], fencedBy: job}, job: {type: task, lease: 1s}},
    roles: {r: {identities: [oidc:a/b], read: [job], write: [status], claim: [job]}}`);
  const pathsIn = (value) =>
    typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((rest) => [key, ...rest])])
      : [];
  const awkward = fc.constantFrom('\0', 'oidc:a/\ud800', Infinity, '*', 'task', ['\0'], {
    '\udc00': { type: 'append' },
  });
  const property = fc.property(
    fc.constantFrom(...pathsIn(full)),
    fc.oneof(fc.jsonValue({ maxDepth: 2 }), awkward),
    (path, value) => {
      const object = structuredClone(full);
      path.slice(0, -1).reduce((parent, key) => parent[key], object)[path.at(-1)] = value;
      const verdict = validateClass(object);
      if (verdict.ok) {
        const stored = JSON.stringify(verdict.contextClass);
        expect(stored).not.toMatch(/\\u0000|\\ud[89a-f]/);
        expect(JSON.parse(stored)).toEqual(verdict.contextClass);
      } else expect(verdict.errors.map(formatFinding).join()).toMatch(/^[^\0\p{Surrogate}]+$/u);
    },
  );
  fc.assert(property, { seed: 4, numRuns: 3000 });
});
