import { type Cast, INCIDENT_ID } from './incident.ts';

/** Other incidents, so that the board has work in several states before the story starts. */
export async function fillBacklog({
  triager,
  first,
  second,
}: Pick<Cast, 'triager' | 'first' | 'second'>): Promise<void> {
  const open = (id: string, title: string, needs: string[] = []): Promise<unknown> =>
    triager.incidents.create(id, { title, needs });
  await open('disk-full', 'The disk of db-2 is full');
  await open('expired-cert', 'The certificate of pay-api has expired');
  await open('slow-search', 'Search takes 4 s');
  await open('noisy-alert', 'An alert fires every night');
  await open('cart-retries', 'The cart retries too eagerly', [INCIDENT_ID]);
  await open('lost-orders', 'Replay the orders that failed', ['cart-retries', 'expired-cert', 'disk-full']);

  await first.incidents.withClaim('disk-full', 'remediation', (claim) => claim.write({ fix: 'Dropped old logs.' }));
  for (const { incidents } of [first, second]) {
    const { version } = await incidents.claim('expired-cert', 'remediation');
    const evidence = 'The certificate authority refused the request.';
    await incidents.release('expired-cert', 'remediation', version, { failed: true, evidence });
  }
  await second.incidents.claim('slow-search', 'remediation', { lease_seconds: 3600 });
}
