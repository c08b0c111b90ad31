import { type ClassClient, type ErrorCode, type Lease, SlateplaneError } from '../../clients/typescript/src/index.ts';

export const INCIDENT_ID = 'checkout-latency';

export interface Incident {
  values: {
    title: string;
    needs: string[];
    status: string;
    affected: string[];
    root_cause: string;
    plan: string;
    approval: string;
    fix: string;
    summary: string;
  };
  appends: { notes: string };
  tasks: 'remediation' | 'postmortem';
  roles: 'triager' | 'fixer' | 'supervisor';
  sections: 'goal' | 'progress' | 'open_questions';
}

export interface Agent {
  incidents: ClassClient<Incident>;
  /** Tells the audience what it just did, and gives them time to see it. */
  say(text: string): Promise<void>;
}

export interface Cast {
  triager: Agent;
  first: Agent;
  second: Agent;
  /** Gets the plan approved, by the person or by a script, and returns once it is. */
  awaitApproval(): Promise<void>;
  announce(title: string): void;
  /** The length of the lease that is left to lapse. */
  shortLeaseSeconds: number;
}

/** The agents follow a script, but every refusal is the gateway's. If one does not come, this throws. */
export async function workIncident(cast: Cast): Promise<void> {
  cast.announce('Two agents change one field');
  await repairConflict(cast);
  cast.announce('Conclusions name what they rest on');
  await diagnose(cast);
  cast.announce('A person approves the plan');
  await seekApproval(cast);
  cast.announce('A worker hangs while it holds the task');
  const lease = await takeOver(cast);
  cast.announce('The incident ends');
  await resolve(cast, lease);
}

async function repairConflict({ triager, first }: Cast): Promise<void> {
  const { fields } = await triager.incidents.create(INCIDENT_ID, {
    title: 'Checkout is slow',
    status: 'open',
    affected: ['checkout'],
  });
  await triager.say(`opens ${INCIDENT_ID}, and starts to look into the cart service`);
  await first.incidents.update(INCIDENT_ID, (now) => ({
    affected: [...(now.fields.affected.value ?? []), 'payments'],
  }));
  await first.say('meanwhile adds payments to the affected services');

  const addCart = (known: unknown, expected_version: number): Promise<unknown> =>
    triager.incidents.write(
      INCIDENT_ID,
      [{ field: 'affected', value: [...(known as string[]), 'cart'], expected_version }],
      { evidence: 'cart p99 rose from 90 ms to 2.1 s' },
    );
  const conflict = await refusal('CONFLICT', addCart(fields.affected.value, fields.affected.version));
  const [current] = conflict.details.stale ?? [];
  if (!current) throw conflict;
  await triager.say(
    `adds cart to the list that it read earlier: refused with ${conflict.code}, which has the new list`,
  );
  await addCart(current.value, current.version);
  // History holds only what changed, so the agents note their refusals for the console to show.
  await triager.incidents.write(INCIDENT_ID, {
    notes: `My write to affected got ${conflict.code}: ${current.by} had changed it. I merged the two lists.`,
  });
  await triager.say('merges the two lists and writes again, so nothing is lost');
}

async function diagnose({ triager }: Cast): Promise<void> {
  await triager.incidents.update(
    INCIDENT_ID,
    () => ({ root_cause: 'Release 412 cut the database pool from 50 connections to 5.' }),
    { premises: ['affected'], evidence: 'All three services wait on the pool, starting with that rollout' },
  );
  await triager.say('writes the root cause, with its evidence');
  await triager.incidents.update(INCIDENT_ID, ({ fields }) => ({
    summary: `Checkout is slow. The cause is known, and the incident is still ${fields.status.value}.`,
  }));
  await triager.say('writes a summary that relies on the status');
}

async function seekApproval({ triager, awaitApproval }: Cast): Promise<void> {
  await triager.incidents.write(INCIDENT_ID, { plan: 'Roll production back to release 411.' });
  await triager.say('proposes a rollback, which needs an approval');
  await awaitApproval();
  await triager.say('has the approval, which would be void if the plan changed');
}

async function takeOver({ first, second, shortLeaseSeconds }: Cast): Promise<Lease> {
  const lapsing = await first.incidents.claim(INCIDENT_ID, 'remediation', { lease_seconds: shortLeaseSeconds });
  await first.say(`claims remediation for ${shortLeaseSeconds} s, then hangs and renews nothing`);
  await second.say('waits for a free task');
  let lease: Lease | undefined;
  while (!lease) lease = await second.incidents.claimNext('remediation', { where: { status: 'open' }, wait: 1 });
  await second.say('takes over remediation, now that the lease has lapsed');
  await second.incidents.update(INCIDENT_ID, () => ({ fix: 'Rolled back to release 411.', status: 'mitigating' }));
  await second.say('rolls back and changes the status, which makes the summary stale');

  const premises = [{ field: 'remediation', version: lapsing.version }];
  const lateWrite = first.incidents.write(INCIDENT_ID, { fix: 'Restarted the database.' }, { premises });
  const fenced = await refusal('LEASE_LOST', lateWrite);
  await first.incidents.write(INCIDENT_ID, {
    notes: `I hung and lost my lease. My late write to fix got ${fenced.code}, so I stopped.`,
  });
  await first.say(`wakes up and writes its own fix: refused with ${fenced.code}`);
  return lease;
}

async function resolve({ triager, second }: Cast, lease: Lease): Promise<void> {
  await second.incidents.checkpoint(INCIDENT_ID, 'fixer', {
    goal: 'Bring checkout p99 back under 300 ms.',
    progress: 'Release 411 is live, and p99 is 180 ms.',
    open_questions: 'Why did the canary miss the smaller pool?',
  });
  await second.say('saves the checkpoint that the class requires');
  await second.incidents.update(INCIDENT_ID, () => ({ status: 'resolved' }));
  await second.incidents.release(INCIDENT_ID, 'remediation', lease.version, { done: true });
  await second.say('resolves the incident, and marks the task done, which unblocks what waited for it');
  await triager.incidents.claim(INCIDENT_ID, 'postmortem');
  await triager.say('claims the postmortem');
}

async function refusal(code: ErrorCode, call: Promise<unknown>): Promise<SlateplaneError> {
  try {
    await call;
  } catch (error) {
    if (error instanceof SlateplaneError && error.code === code) return error;
    throw error;
  }
  throw new Error(`The gateway accepted a call that it should have refused with ${code}.`);
}
