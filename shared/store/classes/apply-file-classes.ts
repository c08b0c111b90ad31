import type { ContextClass } from '../../classes/context-class.ts';
import { ACCEPT_ANNOTATION } from '../../classes/validate-class.ts';
import { addAuditEntry, type Operator } from '../admin/audit.ts';
import type { Database, Queryable } from '../database.ts';
import { fillIndexes } from '../finding/fill-indexes.ts';
import { editClasses, fillQueues, listClasses, retireClass, type StoredClass } from './classes.ts';
import { type SaveReport, saveClasses } from './save-classes.ts';

/** A server that applies its classes must still start soon. Its sweep goes on with a large class. */
const LONGEST_INDEXING_MS = 5000;
const NO_CLASSES = 'no-classes';

export interface ApplyOptions {
  /** For the audit log. */
  who?: Operator;
  /** The codes of unsafe edits that may go through. */
  accept?: string[];
  /** Delete the file-loaded classes that are not among these. */
  prune?: boolean;
  dryRun?: boolean;
}

export interface AppliedClass {
  name: string;
  namespace: string;
  /** One that is `left out` stays as it is. */
  change: 'created' | 'configured' | 'unchanged' | 'deleted' | 'left out';
  /** What happens to stored records, if anything. */
  effects?: string[];
}

/** Thrown for edits that would lose data or repeat work. */
export class UnsafeEditError extends Error {
  /** What the whole load would have done. */
  readonly classes: AppliedClass[];
  readonly codes: string[];

  constructor(classes: AppliedClass[], refused: SaveReport[]) {
    super([...refused.flatMap(explainRefusal), 'Nothing was changed.'].join('\n'));
    this.classes = classes;
    this.codes = refused.flatMap(({ unsafe }) => unsafe?.code ?? []);
  }
}

function explainRefusal({ spec, unsafe }: SaveReport): string[] {
  if (!unsafe) return [];
  const { code, problems } = unsafe;
  return [
    `The edit of the class "${spec.name}" is refused, because of what it does to stored records:`,
    ...problems.map((problem) => `  - ${problem}`),
    `To make it anyway, use "apply --accept ${code}", or give the class the annotation "${ACCEPT_ANNOTATION}: ${code}".`,
  ];
}

/** Stores all of these classes, or changes nothing. */
export async function applyFileClasses(
  database: Database,
  specs: ContextClass[],
  options: ApplyOptions = {},
): Promise<AppliedClass[]> {
  const applied = await editClasses(database, (sql) => applyAll(sql, specs, options));
  if (options.dryRun) return applied;
  await fillQueues(database);
  const deadline = Date.now() + LONGEST_INDEXING_MS;
  await fillIndexes(database, () => Date.now() > deadline);
  return applied;
}

async function applyAll(sql: Queryable, specs: ContextClass[], options: ApplyOptions): Promise<AppliedClass[]> {
  const { who = { operator: 'apply' }, accept = [], prune = false, dryRun } = options;
  const live = (await listClasses(sql)).filter(({ deleted }) => !deleted);
  for (const stored of live) checkNameIsFree(stored, specs, prune);
  const leftOut = live.filter((stored) => stored.source === 'file' && !specs.some((spec) => isSameClass(stored, spec)));
  // An empty file is more often the output of a step that failed.
  if (prune && !dryRun && specs.length === 0 && leftOut.length > 0 && !accept.includes(NO_CLASSES)) {
    throw new Error(
      'The files hold no class, so pruning would delete every file-loaded one. ' +
        `To do that, use "apply --prune --accept ${NO_CLASSES}". Nothing was changed.`,
    );
  }
  for (const { key, name, namespace } of prune && !dryRun ? leftOut : []) {
    await retireClass(sql, key);
    await addAuditEntry(sql, who, 'delete-class', { class: name, namespace });
  }

  const reports = await saveClasses(sql, specs, { source: 'file', who, accept, dryRun });
  const applied = [
    ...leftOut.map(
      ({ name, namespace }): AppliedClass => ({ name, namespace, change: prune ? 'deleted' : 'left out' }),
    ),
    ...reports.map(({ spec, effects }): AppliedClass => {
      const before = live.find((stored) => isSameClass(stored, spec));
      const edit = JSON.stringify(before?.spec) === JSON.stringify(spec) ? 'unchanged' : 'configured';
      const { name, namespace } = spec;
      return { name, namespace, change: before ? edit : 'created', ...(effects.length > 0 && { effects }) };
    }),
  ];
  const refused = reports.filter((report) => report.refused);
  if (refused.length > 0) throw new UnsafeEditError(applied, refused);
  return applied;
}

function isSameClass(stored: StoredClass, spec: ContextClass): boolean {
  return stored.name === spec.name && stored.namespace === spec.namespace;
}

function checkNameIsFree({ name, namespace, source }: StoredClass, specs: ContextClass[], prune: boolean): void {
  const rival = specs.find((spec) => spec.name === name);
  if (rival && source === 'cluster') {
    throw new Error(
      `The name "${name}" belongs to the SharedContext in namespace "${namespace}". ` +
        'Rename the class in the file, or delete that object. Nothing was changed.',
    );
  }
  if (rival && rival.namespace !== namespace && !prune) {
    throw new Error(
      `The class "${name}" is in namespace "${namespace}". In "${rival.namespace}" it would be a new class, with no ` +
        'records. Correct the namespace, or use --prune to delete the former class. Nothing was changed.',
    );
  }
}
