// `npm run bench [-- ROW...]`. Run it on a machine that does nothing else.
import { execFileSync } from 'node:child_process';
import { cpus, totalmem } from 'node:os';
import { join } from 'node:path';
import { throughClients } from './contexts/clients.ts';
import { consolePages } from './contexts/console.ts';
import { find } from './contexts/finding.ts';
import { feedIdle, feedLatency, feedWrites } from './contexts/following.ts';
import { interfaces, taskRun } from './contexts/interfaces/interfaces.ts';
import { childCost, treeCancel, waitScale } from './contexts/jobs.ts';
import { leaseTokenJobs } from './contexts/lease-tokens.ts';
import { groupScale, limitedJobs, newGroup, placeLatency } from './contexts/limits.ts';
import { neighbour } from './contexts/neighbour.ts';
import { bulkReopen, exportScale, recordImport, tracedJobs, uploads } from './contexts/operating.ts';
import { ownRecords } from './contexts/own-records.ts';
import { mcpReads, storedBytes } from './contexts/real-jobs.ts';
import { coldStart, wake } from './contexts/responsiveness.ts';
import { scale, sweep } from './contexts/scale.ts';
import { steadyLoad } from './contexts/steady-load.ts';
import { contention, reads, writes } from './contexts/throughput.ts';
import { openStreams, relayLatency } from './contexts/upstreams.ts';
import { fanOut, lapsedLeases, plainWrites, queueScale } from './contexts/work.ts';
import { againstDbos, againstPythonQueues } from './peers/python.ts';
import { peerRow } from './peers/run-row.ts';

/** The rows that start clusters are programs of their own: a cluster goes down with the process that started it. */
const program = (file: string) => () =>
  execFileSync(process.execPath, ['--import=tsx', join(import.meta.dirname, file)], { stdio: 'inherit' });

const ROWS = {
  writes,
  reads,
  contention,
  scale,
  sweep,
  wake,
  neighbour,
  'feed-latency': feedLatency,
  'feed-idle': feedIdle,
  'feed-writes': feedWrites,
  find,
  'own-records': ownRecords,
  console: consolePages,
  clients: throughClients,
  'plain-writes': plainWrites,
  'queue-scale': queueScale,
  'group-scale': groupScale,
  'limited-jobs': limitedJobs,
  'lease-tokens': leaseTokenJobs,
  'new-group': newGroup,
  'place-latency': placeLatency,
  'fan-out': fanOut,
  'relay-latency': relayLatency,
  'open-streams': openStreams,
  'wait-scale': waitScale,
  'child-cost': childCost,
  'tree-cancel': treeCancel,
  'bulk-reopen': bulkReopen,
  'export-scale': exportScale,
  'record-import': recordImport,
  uploads,
  'traced-jobs': tracedJobs,
  'cold-start': coldStart,
  etcd3: peerRow('etcd3'),
  'graphile-worker': peerRow('graphile-worker'),
  'pg-boss': peerRow('pg-boss'),
  'real-jobs': peerRow('real-jobs'),
  'python-jobs': againstPythonQueues,
  dbos: againstDbos,
  'stored-bytes': storedBytes,
  'mcp-reads': mcpReads,
  interfaces,
  'task-run': taskRun,
  'lapsed-leases': lapsedLeases,
  'steady-load': steadyLoad,
  'sync-latency': program('controller/sync-latency.ts'),
  'sync-throughput': program('controller/sync-throughput.ts'),
  'sync-flood': program('controller/sync-flood.ts'),
  'controller-memory': program('controller/memory.ts'),
  'tenant-ready': program('controller/tenant-ready.ts'),
  'tenant-wake': program('controller/tenant-wake.ts'),
  'task-pod': program('controller/task-pod.ts'),
  'awake-tenants': program('controller/awake-tenants.ts'),
  'sleeping-tenants': program('controller/sleeping-tenants.ts'),
  egress: program('controller/egress.ts'),
  'class-latency': program('controller/class-latency.ts'),
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ROWS);
const unknown = chosen.filter((name) => !Object.hasOwn(ROWS, name));
if (unknown.length > 0) {
  console.error(`There is no row ${unknown.join(', ')}. There are: ${Object.keys(ROWS).join(', ')}.`);
  process.exit(2);
}
console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of chosen) await ROWS[name]();
