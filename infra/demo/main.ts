// `npm run demo`: three scripted agents work one incident, while the console shows it.
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { durationSeconds, portNumber } from '../../cli/server-option.ts';
import { stopSignal } from '../../cli/stop-signal.ts';
import { createClient } from '../../clients/typescript/src/index.ts';
import { messageOf } from '../../shared/message-of.ts';
import { fillBacklog } from './backlog.ts';
import { type Agent, INCIDENT_ID, type Incident, workIncident } from './incident.ts';
import { type Stage, withStage } from './stage.ts';

const { port, pace, wait } = new Command('npm run demo --')
  .description('Three scripted agents work one incident, on a throwaway database, while the console shows it')
  .addOption(new Option('--port <port>', 'port of the gateway').argParser(portNumber).default(0, 'a free one'))
  .addOption(new Option('--pace <duration>', 'pause after each step').argParser(durationSeconds).default(2.5, '2.5s'))
  .option('--wait', 'wait for Enter, and for your approval in the console (the default in a terminal)')
  .option('--no-wait', 'run straight through')
  .parse()
  .opts<{ port: number; pace: number; wait?: boolean }>();
const signal = stopSignal();
const hasPerson = wait ?? process.stdin.isTTY;

async function awaitEnter(prompt: string): Promise<void> {
  if (!hasPerson || process.stdin.readableEnded) return;
  console.log(`\n${prompt}`);
  await Promise.race(['data', 'end'].map((name) => once(process.stdin.resume(), name, { signal })));
}

async function play({ url, keyFor }: Stage): Promise<void> {
  async function agent(name: string): Promise<Agent> {
    return {
      incidents: createClient({ url, token: await keyFor(name), worker: '' }).class<Incident>('incidents'),
      async say(text) {
        console.log(`  ${name.padEnd(10)} ${text}`);
        await delay(pace * 1000, undefined, { signal });
      },
    };
  }

  const supervisor = await agent('supervisor');
  async function awaitApproval(): Promise<void> {
    if (!hasPerson) {
      await supervisor.incidents.update(INCIDENT_ID, () => ({ approval: 'approved' }), { premises: ['plan'] });
      return supervisor.say('approves. In a terminal, the demo waits for you to do that');
    }
    console.log(`  Your turn: in the console, open ${INCIDENT_ID} and press Approve.`);
    for await (const { value } of supervisor.incidents.follow(INCIDENT_ID, { field: 'approval', signal })) {
      if (value === 'approved') return;
      if (value === 'denied') console.log('  You denied it, so nothing is rolled back. Approve it to go on.');
    }
    signal.throwIfAborted();
  }

  const agents = { triager: await agent('triager'), first: await agent('fixer-1'), second: await agent('fixer-2') };
  await fillBacklog(agents);
  console.log(`\nConsole: ${url}/console#/classes/incidents/board/remediation`);
  console.log(`Token:   ${await keyFor('supervisor')}`);
  await awaitEnter('Open the console and paste the token. Then press Enter here to start the agents.');
  await workIncident({
    ...agents,
    awaitApproval,
    announce: (title) => console.log(`\n${title}`),
    shortLeaseSeconds: Math.max(1, Math.round(pace * 3)),
  });
  console.log('\nDone: one conflict repaired, one plan approved, one lease taken over, one late write fenced.');
  await awaitEnter('The console stays up until you press Enter.');
}

try {
  console.log('Starting a gateway on a throwaway database...');
  await withStage(port, play);
} catch (error) {
  if (!signal.aborted) {
    console.error(`demo: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}
process.stdin.destroy();
