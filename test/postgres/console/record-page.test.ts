import { describe, expect, test } from 'vitest';
import { redact } from '../../../shared/store/admin/redact.ts';
import { lacksBrowser } from '../../support/browser.ts';
import { button, card, cutWaitsShort, eventLabels, openTab, pasteToken, row } from './console-tab.ts';
import { EVERYTHING, startWorld, type World, withBrowser } from './world.ts';

describe.skipIf(lacksBrowser())("a record's page", () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser);
    return world.stop;
  });
  const view = (id: string) => world.view('triager', `/classes/incidents/records/${id}`);

  test('says who wrote a value on what evidence, and marks it while its premise has moved', async () => {
    const triager = world.agent('triager');
    const conclude = () =>
      triager.update('stale', () => ({ root_cause: 'disk' }), { premises: ['severity'], evidence: 'df says 100%' });
    await triager.create('stale', { severity: 1 });
    await conclude();
    const page = await view('stale');
    const shown = () => row(page, 'root_cause').textContent();
    expect(await shown()).toMatch(/disk.*df says 100%.*apikey:triager.*shared-secret/);
    expect(await shown()).not.toContain('Stale');

    await world.agent('triager', { worker: 'first' }).update('stale', () => ({ severity: 2 }), { evidence: 'paged' });
    const { versions } = await world.agent('triager', { worker: 'second' }).update('stale', () => ({ severity: 3 }));
    await expect.poll(shown).toMatch(new RegExp(`Stale Relied on severity v\\d+, which is now v${versions.severity}`));
    await expect.poll(shown).toMatch(/First changed by apikey:triager first (just now|\d+\w ago)/);
    await button(page, 'Show that change').click();
    await expect.poll(() => card(page, 'Selected event').textContent()).toMatch(/first wrote severity.*paged/);
    await conclude();
    await expect.poll(shown).not.toContain('Stale');
  });

  test("counts a lease down by the gateway's clock, and follows a renewal", async () => {
    const fixer = world.agent('fixer');
    await fixer.create('lease');
    const { version } = await fixer.claim('lease', 'remediation', { lease_seconds: 600 });
    const { page } = await openTab(world.browser, `${world.gateway.url}/console#/classes/incidents/records/lease`);
    await cutWaitsShort(page);
    await page.clock.setSystemTime(Date.now() + 86_400_000);
    await pasteToken(page, await world.gateway.key('triager'));

    const timer = () => page.getByRole('timer').textContent();
    const first = await timer();
    expect(first).toMatch(/^([6-9]|10)m/);
    await expect.poll(timer).not.toBe(first);
    await fixer.renew('lease', 'remediation', version, { lease_seconds: 9000 });
    await expect.poll(timer).toMatch(/^2h \d+m left/);
  });

  test('gives each worker a lane, and shows a lapse and the takeover', async () => {
    const [first, second] = ['one', 'two'].map((worker) => world.agent('fixer', { worker }));
    await first.create('lanes');
    const page = await view('lanes');
    await cutWaitsShort(page);
    await first.claim('lanes', 'remediation', { lease_seconds: 3600 });
    await page.getByRole('timer').waitFor();
    await world.endLeases('lanes');
    await row(page, 'remediation')
      .getByText(/lease.*lapsed/)
      .waitFor();
    await second.claim('lanes', 'remediation');

    await expect
      .poll(() => eventLabels(page))
      .toEqual([
        'apikey:fixer created the record',
        'apikey:fixer claimed remediation for 1h',
        'apikey:fixer took over remediation for 5m, after the lease of apikey:fixer one lapsed',
      ]);
    expect(await page.locator('.lane').allTextContents()).toEqual(['apikey:fixer one', 'apikey:fixer two']);
    expect(await row(page, 'remediation').textContent()).toMatch(/2 attempts.*held.*apikey:fixer two/);
  });

  test('drops a text that an operator redacts from the events it has already read', async () => {
    await world.agent('triager').create('leak', { summary: 'the password is hunter2' });
    const page = await view('leak');
    await page.getByRole('button', { name: 'created the record' }).waitFor();
    await redact(world.gateway.database, 'hunter2', { operator: 'ops' });
    await page.getByRole('button', { name: 'operator:ops intervened', exact: true }).waitFor();
    await page.getByRole('button', { name: 'wrote summary' }).click();
    await card(page, 'Selected event').getByText('wrote summary').waitFor();
    expect(await card(page, 'Selected event').textContent()).toContain('the password is');
    expect(await page.content()).not.toContain('hunter2');
  });

  test('drops the events of a field that the viewer may no longer read', async () => {
    const fields = { open: { type: 'append' }, closed: { type: 'append' } };
    await world.define({ logs: { fields, roles: { all: EVERYTHING } } });
    const agent = world.agent('triager', { className: 'logs' });
    await agent.create('edited', { closed: 1 });
    const page = await world.view('triager', '/classes/logs/records/edited');
    await card(page, 'closed').waitFor();
    await world.define({ logs: { fields, roles: { all: { ...EVERYTHING, read: ['open'] } } } });
    await agent.write('edited', { open: 1 });
    await expect
      .poll(() => eventLabels(page))
      .toEqual(['apikey:triager created the record', 'apikey:triager wrote open']);
  });

  test('loads the end of a long history, and earlier events and entries on demand', async () => {
    const triager = world.agent('triager');
    await triager.create('long');
    async function append(from: number, count: number) {
      const writes = Array.from({ length: count }, (_, index) => ({ field: 'findings', value: `#${from + index}` }));
      while (writes.length > 0) await triager.write('long', writes.splice(0, 128));
    }
    await append(0, 600);
    const page = await view('long');
    await page.getByText('The last 200 events').waitFor();
    await page.getByText('The last 50 of 600 entries').waitFor();
    expect(await card(page, 'Selected event').textContent()).toContain('#599');
    await expect.poll(async () => (await page.locator('.mark').last().boundingBox())?.x).toBeLessThan(1280);

    for (const last of ['#399', '#199']) {
      await button(page, 'Earlier events').click();
      await card(page, 'Selected event').getByText(last).waitFor();
    }
    await button(page, 'Earlier events').click();
    await expect.poll(() => eventLabels(page)).toEqual(['apikey:triager created the record']);
    const entries = card(page, 'findings');
    await button(page, 'Earlier entries').click();
    await expect.poll(() => entries.getByRole('listitem').first().textContent()).toContain('#500');
    await button(page, 'Later entries').click();
    await entries.getByText('#599').waitFor();

    await button(page, 'Earlier entries').click();
    await entries.getByText('#500').waitFor();
    await append(600, 210);
    await triager.write('long', { summary: 'a slip of the pen' });
    await row(page, 'summary').getByText('a slip of the pen').waitFor();
    // As after an outage, the page then reads all anew.
    await redact(world.gateway.database, 'slip of the', { operator: 'ops' });
    await row(page, 'summary').getByText('a slip of the pen').waitFor({ state: 'detached' });
    await entries.getByText('Earlier ones of 810 entries').waitFor();
    await entries.getByText('#500').waitFor();
    expect(await eventLabels(page)).toEqual(['apikey:triager created the record']);
    for (const first of [550, 600, 650, 700, 750]) {
      await button(page, 'Later entries').click();
      await expect.poll(() => entries.getByRole('listitem').first().textContent()).toContain(`#${first}`);
    }
    await button(page, 'Later entries').click();
    await entries.getByText('The last 50 of 810 entries').waitFor();
  });

  test('gives up its waiting call when the person signs out', async () => {
    await world.agent('triager').create('left');
    const { page } = await openTab(world.browser, `${world.gateway.url}/console#/classes/incidents/records/left`);
    const waiting = page.waitForRequest(/history.*wait=/);
    await page.route(/history.*wait=/, () => {});
    await pasteToken(page, await world.gateway.key('triager'));
    const call = await waiting;
    await page.getByRole('button', { name: 'Sign out' }).click();
    await expect.poll(() => call.failure()?.errorText).toBe('net::ERR_ABORTED');
  });
});
