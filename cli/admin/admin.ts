import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { decodeBytes } from '../../shared/manifests/decode-text.ts';
import { afterRestore } from '../../shared/store/admin/after-restore.ts';
import { listAudit, type Operator } from '../../shared/store/admin/audit.ts';
import { deleteRecord } from '../../shared/store/admin/delete-record.ts';
import { forceRelease } from '../../shared/store/admin/force-release.ts';
import { type RedactionOptions, redact } from '../../shared/store/admin/redact.ts';
import { forgetCluster, switchCluster } from '../../shared/store/host-cluster.ts';
import { type DataDirOptions, dataDirOption, withDatabase } from '../open-database.ts';
import { wholeNumber } from '../server-option.ts';
import { escapeLine, printOut } from '../terminal.ts';
import { addExportCommands } from './export.ts';
import { withOperatorOptions } from './operator-options.ts';

type AdminOptions = DataDirOptions & Operator & { namespace?: string; archived?: boolean };

const NAMESPACE = ['--namespace <name>', 'for a deleted class whose name another namespace has taken'] as const;

/** However the file was saved. Line ends inside the text are kept as they are, since it must match exactly. */
async function readPiped(): Promise<string> {
  return decodeBytes(await buffer(process.stdin)).text.replace(/\r?\n$/, '');
}

export function addAdminCommand(program: Command): void {
  const admin = program
    .command('admin')
    .description('Repair, export and import records, with database access. Each act is audited');
  const audited = (name: string, description: string): Command =>
    withOperatorOptions(admin.command(name)).description(description).addOption(dataDirOption());

  audited('release <class> <id> <field>', 'End a lease, whoever holds it')
    .option(...NAMESPACE)
    .action(async (name: string, id: string, field: string, options: AdminOptions) => {
      const task = { class: name, namespace: options.namespace, id, field };
      printOut(`released from ${await withDatabase(options, (database) => forceRelease(database, task, options))}`);
    });

  audited('delete-record <class> <id>', 'Delete a record with its history')
    .option(...NAMESPACE)
    .option('--archived', "delete the id's archived records, and not the live one")
    .action(async (name: string, id: string, options: AdminOptions) => {
      const target = { class: name, namespace: options.namespace, id, archived: options.archived };
      printOut(
        `records deleted: ${await withDatabase(options, (database) => deleteRecord(database, target, options))}`,
      );
    });

  audited('redact', 'Replace a text in all values, history, checkpoints, evidence, stored replies and archives')
    .argument('[text]', 'default: standard input, which keeps it out of your shell history')
    .option('--dry-run', 'change nothing, and list the records that would change')
    .option('--class <name>', 'only in this class')
    .option(...NAMESPACE)
    .option('--id <id>', "only in this id's records, live and archived. It needs --class")
    .option('--ignore-case', 'match upper and lower case alike')
    .option('--whole-word', 'leave the text where it is part of a longer word or email address')
    .action(async (given: string | undefined, options: DataDirOptions & RedactionOptions) => {
      const text = given === undefined || given === '-' ? await readPiped() : given;
      const report = await withDatabase(options, (database) => redact(database, text, options));
      const { records, events, replies, former_ids: formerIds, ids, found } = report;
      for (const record of found ?? []) printOut(escapeLine(`${record.class}/${record.id}`));
      const verb = options.dryRun ? 'would redact' : 'redacted';
      printOut(`${verb} in records: ${records}, events: ${events}, stored replies: ${replies}`);
      if (formerIds > 0) printOut(`${verb} ids of records that are gone: ${formerIds}`);
      if (ids > 0) {
        throw new Error(
          `The text is also in the id of ${ids} record(s). Remove those with delete-record, and redact again.`,
        );
      }
    });

  audited('after-restore', "End all leases and all feeds' cursors, and jump versions forward").action(
    async (options: AdminOptions) => {
      const report = await withDatabase(options, (database) => afterRestore(database, options));
      printOut(`versions go on from ${report.next_version}; leases voided: ${report.leases_voided}`);
    },
  );

  audited('forget-cluster', "Once the controller is gone for good, drop its cluster's classes and tokens").action(
    async (options: AdminOptions) => {
      const classes = await withDatabase(options, (database) => forgetCluster(database, options));
      printOut(`the cluster is forgotten; classes deleted: ${classes.join(', ') || 'none'}`);
    },
  );

  audited('switch-cluster <uid>', "Give the database to another cluster, named by its kube-system's uid").action(
    async (uid: string, options: AdminOptions) => {
      await withDatabase(options, (database) => switchCluster(database, uid, options));
      printOut(`the database now serves the cluster ${uid}`);
    },
  );

  addExportCommands(audited);

  admin
    .command('audit')
    .description('Print the audit log as JSON lines, oldest first. It goes back 400 days')
    .option('--limit <count>', 'how many of the latest entries', wholeNumber(1_000_000), 100)
    .addOption(dataDirOption())
    .action(async (options: DataDirOptions & { limit: number }) => {
      const entries = await withDatabase(options, (database) => listAudit(database, options.limit));
      for (const entry of entries) printOut(JSON.stringify(entry));
    });
}
