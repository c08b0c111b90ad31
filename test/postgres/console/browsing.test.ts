import type { Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { lacksBrowser } from '../../support/browser.ts';
import { fillJobs } from './busy-class.ts';
import { button, card, eventLabels, isOnScreen, row, tabTo } from './console-tab.ts';
import { EVERYTHING, JOBS, startWorld, type World, withBrowser } from './world.ts';

const ids = (page: Page) => card(page, 'Records').getByRole('rowheader').allTextContents();

describe.skipIf(lacksBrowser())('browsing in the console', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser, { jobs: JOBS });
    const triager = world.agent('triager');
    await triager.create('api-1', { status: 'open', severity: 1, summary: 'x'.repeat(2000) });
    await triager.create('api-2', { status: 'mitigating', severity: 2 });
    for (let index = 10; index < 35; index++) await triager.create(`db-${index}`, { status: 'open', severity: 2 });
    return world.stop;
  });

  test('a class has a grid of what each role may do to each field', async () => {
    const page = await world.view('fixer', '/classes');
    const grid = page.getByRole('table', { name: 'Access to incidents' });
    await grid.waitFor();
    const rows = await grid.getByRole('row').all();
    const texts = await Promise.all(rows.map((each) => each.locator('th, td').allInnerTexts()));
    const cells = texts.map((each) => each.map((text) => text.replace(/\s+/g, ' ')));
    expect(cells[0]).toEqual(['Field', 'triager', 'fixer you', 'viewer', 'Rules']);
    expect(cells).toContainEqual(['root_cause', 'read write', 'read', 'none', 'versioned string · needs evidence']);
    expect(cells).toContainEqual(['remediation', 'read', 'read claim', 'none', 'task · 5m lease']);
  });

  test('records come in pages, and are filtered by prefix and by typed values', async () => {
    const page = await world.view('triager', '/classes/incidents');
    await expect.poll(() => ids(page)).toHaveLength(25);
    await button(page, 'Next page').focus();
    await page.keyboard.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['db-33', 'db-34']);
    await page.keyboard.press('Enter');
    expect(await page.locator(':focus').textContent()).toBe('Next page');
    expect(await page.getByRole('status').textContent()).toBe('26 to 27');
    expect(await isOnScreen(page.getByRole('rowheader', { name: 'db-33' }))).toBe(true);
    await button(page, 'Previous page').click();
    await page.getByText('1 to 25').waitFor();

    await page.getByLabel('Id starts with').fill('api');
    await page.keyboard.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['api-1', 'api-2']);
    await page.getByLabel('Field', { exact: true }).selectOption('severity');
    await page.getByLabel('Value').fill('2');
    await page.keyboard.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['api-2']);

    await page.getByLabel('Value').fill('high');
    await page.keyboard.press('Enter');
    expect(await page.getByRole('form').getByRole('alert').textContent()).toBe(
      'severity takes a whole number, and “high” is not that.',
    );
    await page.getByLabel('Value').fill('1');
    await page.keyboard.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['api-1', 'api-2']);
    expect(await page.locator('.chips').textContent()).toBe('severity is 2 × or severity is 1 ×');
    await page.getByRole('link', { name: 'Remove the filter severity is 1' }).click();
    await expect.poll(() => ids(page)).toEqual(['api-2']);
  });

  test('the next page opens at its top', async () => {
    await world.define({ many: { fields: { text: { type: 'string', mode: 'soft' } }, roles: { all: EVERYTHING } } });
    const agent = world.agent('triager', { className: 'many' });
    await Promise.all(Array.from({ length: 50 }, (_, index) => agent.create(`r${index + 10}`)));
    const page = await world.view('triager', '/classes/many', { viewport: { width: 1000, height: 400 } });
    await page.getByRole('rowheader', { name: 'r34' }).scrollIntoViewIfNeeded();
    await button(page, 'Next page').click();
    const first = await page.getByRole('rowheader', { name: 'r35' }).boundingBox();
    const pager = await page.getByRole('navigation', { name: 'Pages', exact: true }).boundingBox();
    expect(first.y).toBeGreaterThanOrEqual(pager.y + pager.height);
    expect(first.y).toBeLessThan(400);
  });

  test('each control keeps its own value and the focus, and agrees with the list', async () => {
    await fillJobs(world.agent, 'jobs');
    await world.gateway
      .database`update slateplane.records set archives = true, expires_at = now() where id in ('refund', 'theme')`;
    const page = await world.view('lead', '/classes/jobs');
    const [search, prefix, archived] = ['Search', 'Id starts with', 'Archived'].map((name) => page.getByLabel(name));
    const hasFocus = (target) => target.evaluate((element) => element.matches(':focus'));
    await search.fill('parser');
    await search.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['parser']);
    await search.press('Escape');
    await expect.poll(() => ids(page)).toHaveLength(6);

    await page.getByLabel('Field', { exact: true }).selectOption('build');
    await page.getByLabel('Value').fill('finished');
    await page.getByLabel('Order').selectOption('priority, highest first');
    await page.getByText('build is a task, and “finished” is no state of one. Choose from: blocked, ready').waitFor();
    await expect.poll(async () => (await ids(page)).slice(0, 2)).toEqual(['schema', 'parser']);
    await page.getByLabel('Value').fill('done');
    await page.keyboard.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['schema']);
    await page.getByRole('link', { name: 'Remove the filter' }).press('Enter');
    await expect.poll(() => hasFocus(page.getByRole('form'))).toBe(true);

    await search.fill('typed');
    await archived.press('Space');
    await expect.poll(() => ids(page)).toEqual(['refund', 'theme']);
    expect([await prefix.inputValue(), await hasFocus(archived)]).toEqual(['', true]);
    expect(await page.getByRole('row', { name: /^refund/ }).textContent()).not.toMatch(/ready|blocked/);
    await prefix.fill('re');
    await prefix.press('Enter');
    await expect.poll(() => ids(page)).toEqual(['refund']);
    await page.getByRole('link', { name: 'refund', exact: true }).click();
    expect(await row(page, 'build').textContent()).toContain('never finished');

    for (const [query, words] of [
      ['where=build:finished', /is no state of one.*done\.$/],
      ['where.gt=title:a', /^A filter's (?!.*Still trying)/],
    ] as const) {
      await page.evaluate(`location.hash = '#/classes/jobs?${query}'`);
      await expect.poll(() => card(page, 'Records').getByRole('alert').textContent()).toMatch(words);
    }
  });

  test('the keyboard alone leads to a record and through its events', async () => {
    const page = await world.view('triager');
    for (const link of ['incidents', 'api-2']) {
      await page.locator('h1:focus').waitFor();
      await tabTo(page, page.getByRole('link', { name: link, exact: true }));
      await page.keyboard.press('Enter');
    }
    await tabTo(page, button(page, 'apikey:triager wrote severity'));
    const focused = () => page.locator(':focus').getAttribute('aria-label');
    await page.keyboard.press('ArrowLeft');
    await expect.poll(focused).toBe('apikey:triager wrote status');
    expect(await card(page, 'Selected event').textContent()).toContain('mitigating');

    await world.agent('fixer').write('api-2', { findings: 'news' });
    await expect.poll(() => eventLabels(page)).toHaveLength(4);
    expect(await focused()).toBe('apikey:triager wrote status');
    await page.keyboard.press('Home');
    await expect.poll(focused).toBe('apikey:triager created the record');
    await page.keyboard.press('End');
    await expect.poll(focused).toBe('apikey:fixer wrote findings');
  });

  test('every page fits a narrow screen, and the colours follow the system', async () => {
    const page = await world.view('triager', '/classes', {
      viewport: { width: 320, height: 640 },
      colorScheme: 'dark',
    });
    const width = () => page.evaluate('document.documentElement.scrollWidth');
    for (const link of ['incidents', 'api-1']) {
      await page.getByRole('link', { name: link }).waitFor();
      expect(await width()).toBe(320);
      await page.getByRole('link', { name: link }).click();
    }
    await row(page, 'summary').waitFor();
    expect(await width()).toBe(320);

    const red = async () => Number(/\d+/.exec(await page.evaluate('getComputedStyle(document.body).backgroundColor')));
    expect(await red()).toBeLessThan(40);
    await page.emulateMedia({ colorScheme: 'light' });
    expect(await red()).toBeGreaterThan(220);
  });

  test('an expired record is found in the archive, even after its class is deleted', async () => {
    const fields = { text: { type: 'string', mode: 'soft' } };
    await world.define({ brief: { fields, roles: { all: EVERYTHING }, ttl: { after: '1ms', onExpire: 'archive' } } });
    await world.agent('triager', { className: 'brief' }).create('gone', { text: 'kept' });
    await world.define({});

    const page = await world.view('triager', '/classes/brief/records/gone');
    await page.getByRole('link', { name: 'Look in the archive' }).click();
    expect(await row(page, 'text').textContent()).toContain('kept');
    expect(await page.getByRole('status').textContent()).toBe('Archived');
    await page.getByRole('link', { name: 'brief' }).click();
    await page.getByText('There are no records.').waitFor();
    await page.getByLabel('Archived').check();
    await expect.poll(() => ids(page)).toEqual(['gone']);
  });
});
