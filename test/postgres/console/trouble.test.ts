import { decodeJwt } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { addIssuer } from '../../../shared/identity/issuers.ts';
import { lacksBrowser } from '../../support/browser.ts';
import { startOidcProvider } from '../../support/oidc-provider.ts';
import { card, cutWaitsShort, eventLabels, isOnScreen, openTab, pasteToken, row } from './console-tab.ts';
import { EVERYTHING, startWorld, type World, withBrowser } from './world.ts';

// A test that moves the page's timers on by these only spares itself the wait.
const [RETRY_MS, HEARTBEAT_MS] = [2000, 4000];

const LOGS = { open: { type: 'append' }, closed: { type: 'append' } };

describe.skipIf(lacksBrowser())('the console in trouble', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser);
    return world.stop;
  });
  const viewThroughProxy = (route: string) => world.viewThroughProxy('triager', route, { clock: true });
  const oldNotice = (page) => page.getByRole('alert').filter({ hasText: 'What you see is from' });

  test('keeps its data through each answer of a proxy, says so, and catches up', async () => {
    const triager = world.agent('triager');
    await triager.create('outage', { summary: 'before' });
    const { proxy, page } = await viewThroughProxy('/classes/incidents/records/outage');
    await row(page, 'summary').getByText('before').waitFor();
    for (const [mode, words] of [
      [500, 'answered 500'],
      [403, 'other than the gateway answered (403)'],
      [404, 'other than the gateway answered (404)'],
      ['down', 'cannot be reached'],
    ] as const) {
      proxy.become(mode);
      await triager.write('outage', { summary: `during ${mode}` });
      await page.clock.fastForward(RETRY_MS);
      await oldNotice(page).filter({ hasText: words }).waitFor();
      expect(await row(page, 'summary').textContent()).toContain('before');
      expect(await page.getByRole('status').textContent()).toBe('Reconnecting');
    }
    proxy.become('up');
    await page.clock.fastForward(RETRY_MS);
    await row(page, 'summary').getByText('during down').waitFor();
    expect(await eventLabels(page)).toHaveLength(6);
    await expect.poll(() => page.getByRole('status').textContent()).toBe('Live');
  });

  test('a record under a frozen gateway stops being "Live" before the call times out, and the notice is in view', async () => {
    const findings = Array.from({ length: 40 }, (_, value) => ({ field: 'findings', value }));
    await world.agent('triager').create('frozen', findings);
    const { proxy, page } = await viewThroughProxy('/classes/incidents/records/frozen');
    await card(page, 'findings').getByRole('listitem').last().scrollIntoViewIfNeeded();
    proxy.become('hang');
    await world.agent('triager').write('frozen', { summary: 'unheard' });
    await expect.poll(proxy.hanging).toContainEqual(expect.stringContaining('/records/frozen'));
    await page.clock.fastForward(2 * HEARTBEAT_MS);
    await oldNotice(page).filter({ hasText: 'is not answering' }).waitFor();
    expect(await isOnScreen(oldNotice(page))).toBe(true);
    expect(await page.getByRole('status').textContent()).toBe('Reconnecting');
    proxy.become('up');
    await oldNotice(page).waitFor({ state: 'detached' });
  });

  test('when an OIDC token expires it asks for another, and returns to the same page', async () => {
    const provider = await startOidcProvider();
    onTestFinished(provider.stop);
    const audience = 'https://gateway.test';
    await addIssuer(world.gateway.database, { name: 'corp', url: provider.url, audience });
    await world.define({ logs: { fields: LOGS, roles: { all: { ...EVERYTHING, identities: ['oidc:corp/*'] } } } });
    const { page } = await openTab(world.browser, `${world.gateway.url}/console#/classes/logs/activity`);
    const lasting = await provider.token(audience);
    await cutWaitsShort(page);
    // The provider's own tokens last for hours.
    const exp = Math.ceil(Date.now() / 1000) + 900;
    await pasteToken(page, await provider.keys[0].sign({ ...decodeJwt(lasting), exp }));
    await card(page, 'Activity').waitFor();
    // The gateway runs in this process, and so by this clock.
    vi.setSystemTime(exp * 1000);
    onTestFinished(() => void vi.useRealTimers());
    await page.getByText('no longer accepts the token').waitFor();
    await pasteToken(page, lasting);
    await card(page, 'Activity').waitFor();
  });

  test('old rows do not stand as the result of a new filter', async () => {
    await world.agent('triager').create('listed');
    const { proxy, page } = await viewThroughProxy('/classes/incidents');
    await page.getByRole('link', { name: 'listed' }).waitFor();
    proxy.become('hang');
    await page.getByLabel('Id starts with').fill('none');
    await page.keyboard.press('Enter');
    await card(page, 'Records').getByText('Loading…').waitFor();
    expect(await page.getByRole('table', { name: 'Records' }).count()).toBe(0);
    proxy.become('up');
    await page.getByText('No record here matches.').waitFor();
  });

  test('recovers when a role is given back, and loads the events of a wider scope', async () => {
    const define = (role: object) =>
      world.define({ logs: { fields: LOGS, roles: { all: { ...EVERYTHING, ...role } } } });
    await define({ read: ['open'] });
    await world.agent('triager', { className: 'logs' }).create('scoped', { closed: 1, open: 2 });
    const page = await world.view('triager', '/classes/logs/records/scoped', { clock: true });
    await expect.poll(() => eventLabels(page)).toHaveLength(2);

    await define({ identities: ['apikey:other'] });
    await oldNotice(page).waitFor();
    expect(await card(page, 'open').isVisible()).toBe(true);
    await define({});
    await page.clock.fastForward(RETRY_MS);
    await expect.poll(() => eventLabels(page)).toContain('apikey:triager wrote closed');
    await expect.poll(() => oldNotice(page).count()).toBe(0);
  });

  test('says that an open record has expired, shows no lease in the archive, and says that a class is deleted', async () => {
    const spec = { fields: { job: { type: 'task' } }, roles: { all: { ...EVERYTHING, write: [], claim: ['job'] } } };
    await world.define({ brief: { ...spec, ttl: { after: '1h', onExpire: 'archive' } } });
    const agent = world.agent('triager', { className: 'brief' });
    await agent.create('short');
    await agent.claim('short', 'job', { lease_seconds: 3600 });
    const { proxy, page } = await viewThroughProxy('/classes/brief/records/short');
    await cutWaitsShort(page);
    await page.getByRole('timer').waitFor();
    proxy.setClockAhead(3_600_000);
    await world.gateway.database`update slateplane.records set expires_at = now() where id = 'short'`;

    await page.getByText('This record has expired.').waitFor();
    await page.getByRole('link', { name: 'Look in the archive' }).click();
    await page.getByText('Archived', { exact: true }).waitFor();
    expect(await row(page, 'job').textContent()).not.toMatch(/held|left/);

    await world.define({});
    await page.clock.fastForward(HEARTBEAT_MS);
    await page.getByText('This class has been deleted.').waitFor();
  });
});
