// `npm run test:faults [-- --seed N --rounds N --steps N --gateways N]`: see docs/contributing/faults.md.
import { randomInt } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { wholeNumber } from '../../../cli/server-option.ts';
import type { Journal } from './support/journal.ts';
import { startReplicatedPostgres } from './support/replicated-postgres.ts';
import { runFaults } from './support/run-faults.ts';
import { checkJournal } from './workloads/index.ts';

const command = new Command('npm run test:faults --')
  .option('--seed <number>', 'decides the faults and the calls', wholeNumber(), randomInt(2 ** 31))
  .option('--rounds <count>', 'how many times each fault is injected', wholeNumber(), 20)
  .option('--steps <count>', 'how many steps every client takes between faults', wholeNumber(), 2)
  .option('--gateways <count>', 'at least 2', wholeNumber(), 3)
  .parse();
const { seed, rounds, steps, gateways } = command.opts();
if (gateways < 2) command.error('--gateways must be at least 2, so that one answers while another is dead.');

const journal: Journal = { clock: 0, calls: [], edits: [] };
const faults: Record<string, number> = {};
function onFault(fault: string, round: number) {
  faults[fault] = (faults[fault] ?? 0) + 1;
  console.log(`round ${round} of ${rounds}, ${journal.calls.length} calls: ${fault}`);
}

function printCounts() {
  const counts: Record<string, Record<string, number>> = {};
  for (const { label, outcome, lost } of journal.calls) {
    counts[label] ??= { answered: 0, refused: 0, unknown: 0, 'lost tries': 0 };
    counts[label][{ OK: 'answered', UNKNOWN: 'unknown' }[outcome] ?? 'refused']++;
    counts[label]['lost tries'] += lost;
  }
  console.table(faults);
  console.table(counts);
}

console.log(`Seed ${seed}`);
const postgres = await startReplicatedPostgres();
// Postgres is a daemon, and would outlive an interrupted run.
process.once('SIGINT', () => postgres.stop().finally(() => process.exit(130)));
try {
  await runFaults(postgres, journal, { seed, rounds, steps, gateways, onFault });
  printCounts();
  const violations = checkJournal(journal);
  if (Object.keys(violations).length > 0) throw violations;
  console.log(`Seed ${seed}: all ${journal.calls.length} calls were checked, and every promise held.`);
} catch (error) {
  const file = join(mkdtempSync(join(tmpdir(), 'slateplane-faults-')), 'journal.jsonl');
  const entries = [...journal.calls, ...journal.edits].sort((a, b) => a.start - b.start);
  writeFileSync(file, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(''));
  console.error(error);
  console.error(`Seed ${seed} failed. Its calls are in ${file}`);
  process.exitCode = 1;
} finally {
  await postgres.stop();
}
