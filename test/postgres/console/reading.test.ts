import { describe, expect, test } from 'vitest';
import { lacksBrowser } from '../../support/browser.ts';
import { button, card, drawnAt, eventLabels, isOnScreen, PHONE, row } from './console-tab.ts';
import { EVERYTHING, startWorld, type World, withBrowser } from './world.ts';

const LARGE = Array.from({ length: 24 }, (_, index) => `large_${index}`);
const NOTES = {
  fields: {
    text: { type: 'string', mode: 'soft' },
    data: { type: 'array', mode: 'soft' },
    log: { type: 'append' },
    build: { type: 'task' },
    deploy: { type: 'task' },
  },
  roles: {
    all: { ...EVERYTHING, claim: ['build', 'deploy'], manage: ['build', 'deploy'] },
    ...Object.fromEntries(['second', 'third', 'fourth'].map((name) => [name, { identities: [], read: ['*'] }])),
  },
};
const HEAVY = {
  fields: Object.fromEntries(LARGE.map((name) => [name, { type: 'string', mode: 'soft' }])),
  roles: { all: EVERYTHING },
};

const leases = (page) => page.locator('.lease').evaluateAll((all) => all.map(({ title }) => title));

describe.skipIf(lacksBrowser())('awkward records stay readable', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser, { notes: NOTES, heavy: HEAVY });
    return world.stop;
  });
  const agent = (worker = '') => world.agent('triager', { className: 'notes', worker });
  const view = (id: string, options = {}) => world.view('triager', `/classes/notes/records/${id}`, options);
  const appendMany = (id: string, count: number) =>
    agent().write(
      id,
      Array.from({ length: count }, (_, value) => ({ field: 'log', value })),
    );

  test('each text has its own direction', async () => {
    await agent().create('rtl', { text: 'שלום API עולם', data: ['אחד', 'שניים'] }, { evidence: 'ראה LOG כאן' });
    const page = await view('rtl');
    const [text, data] = [row(page, 'text'), row(page, 'data')];
    expect(await drawnAt(text, 'שלום')).toBeGreaterThan(await drawnAt(text, 'עולם'));
    expect(await drawnAt(text, 'ראה')).toBeGreaterThan(await drawnAt(text, 'כאן'));
    expect(await drawnAt(data, 'אחד')).toBeLessThan(await drawnAt(data, 'שניים'));

    await page.getByRole('link', { name: 'notes' }).click();
    const listed = page.getByRole('row', { name: /^rtl/ });
    expect(await drawnAt(listed, 'שלום')).toBeGreaterThan(await drawnAt(listed, 'עולם'));
    expect(await drawnAt(listed, 'אחד')).toBeLessThan(await drawnAt(listed, 'שניים'));
  });

  test('ids and workers that differ only at their ends can be told apart on a phone', async () => {
    const id = 'payments-reconciliation-europe-west-shard-0017';
    await agent('payments-reconciler-7d9f8b6c5d-x2k9q').create(id, { text: 'one', log: 'two' });
    const page = await view(id, PHONE);
    expect(await drawnAt(page.locator('.lane .lane-name'), 'x2k9q')).toBeDefined();
    expect(await drawnAt(page.locator('.crumb').last(), '17')).toBeDefined();
    expect(await row(page, 'text').textContent()).toContain('x2k9q');
    expect(await card(page, 'log').textContent()).toContain('x2k9q');
    await page.getByRole('link', { name: 'notes' }).click();
    expect(await drawnAt(page.getByRole('rowheader', { name: id }), '17')).toBeLessThan(PHONE.viewport.width);
  });

  test('the access grid on a phone says that it has more, and keeps the names of its rows', async () => {
    const page = await world.view('triager', '/classes', PHONE);
    await card(page, 'notes').getByText('Scroll sideways for more').waitFor();
    await card(page, 'notes').getByRole('columnheader', { name: 'fourth' }).scrollIntoViewIfNeeded();
    const name = card(page, 'notes').getByRole('rowheader', { name: 'text' });
    expect((await name.boundingBox()).x).toBeGreaterThan(0);
  });

  test('a timeline of 20 lanes shows its detail and dates, and holds still while the person looks back', async () => {
    await agent().create('crowd');
    await appendMany('crowd', 128);
    await appendMany('crowd', 60);
    for (let worker = 0; worker < 20; worker++) await agent(`w${worker}`).write('crowd', { text: `by ${worker}` });
    await world.gateway.database`
      update slateplane.events set at = '2020-03-01T12:00:00Z' where body::jsonb ->> 'worker' = 'w3'`;
    const page = await view('crowd');
    await card(page, 'Selected event').getByText('by 19').waitFor();
    expect(await isOnScreen(card(page, 'Selected event'))).toBe(true);
    expect(await page.locator('.tick b').allTextContents()).toContainEqual(expect.stringContaining('2020'));

    const box = page.locator('.timeline');
    await box.evaluate((element) => {
      element.scrollLeft = 500;
      return new Promise((resolve) => element.addEventListener('scroll', resolve));
    });
    const state = async () => ({
      lanes: await page.locator('.lane').allTextContents(),
      first: await page.locator('.mark').first().boundingBox(),
      scrolled: await box.evaluate((element) => [element.scrollLeft, element.scrollTop]),
      detail: await card(page, 'Selected event').textContent(),
    });
    const before = await state();
    await appendMany('crowd', 5);
    await expect.poll(() => eventLabels(page)).toHaveLength(205);
    expect(await state()).toEqual(before);
  });

  test('two leases in one lane are both named, and neither covers the other', async () => {
    await agent().create('both');
    await agent().claim('both', 'build');
    await agent().claim('both', 'deploy');
    const page = await view('both');
    await expect.poll(() => page.locator('.lease').allTextContents()).toEqual(['build', 'deploy']);
    const [upper, lower] = await Promise.all((await page.locator('.lease').all()).map((each) => each.boundingBox()));
    expect(upper.y + upper.height).toBeLessThanOrEqual(lower.y);
  });

  test('a lapse and a takeover are still told when the claim is out of sight', async () => {
    await agent().create('buried');
    await agent('one').claim('buried', 'build');
    await world.endLeases('buried');
    await appendMany('buried', 128);
    await appendMany('buried', 128);
    const page = await view('buried');
    await row(page, 'build')
      .getByText(/lease.*one.*lapsed/)
      .waitFor();
    await agent('two').claim('buried', 'build');
    await button(page, /took over build .* apikey:triager one lapsed/).waitFor();
    await expect.poll(() => leases(page)).toEqual(['build: lapsed', 'build: held']);
    await button(page, 'Earlier events').click();
    await button(page, /created the record/).waitFor();
    await expect.poll(() => leases(page)).toEqual(['build: lapsed']);
  });

  test('a lease that lapsed is drawn so after its task is reopened or cancelled', async () => {
    await agent().create('ended');
    for (const task of ['build', 'deploy']) await agent().claim('ended', task);
    await world.endLeases('ended');
    await agent().reopen('ended', 'build');
    await agent().cancel('ended', 'deploy');
    await agent().claim('ended', 'build');
    await agent().cancel('ended', 'build');
    const page = await view('ended');
    await expect.poll(() => leases(page)).toEqual(['build: lapsed', 'deploy: lapsed', 'build: released']);
  });

  test('a value of 400 lines says that it is folded, and a checkpoint has its sections', async () => {
    await agent().create('long', { text: Array.from({ length: 400 }, (_, line) => `line ${line}`).join('\n') });
    await agent().checkpoint('long', 'all', { goal: 'first\nsecond' });
    const page = await view('long');
    expect(await row(page, 'text').textContent()).not.toContain('line 399');
    await button(page, 'Show all 400 lines').click();
    await row(page, 'text').getByText('line 399').waitFor();
    expect(await card(page, 'Selected event').getByRole('definition').textContent()).toBe('first\nsecond');
  });

  test('a record of over 5 MB opens, whole', async () => {
    const heavy = world.agent('triager', { className: 'heavy' });
    await heavy.create('huge');
    for (const name of LARGE) await heavy.write('huge', { [name]: 'word '.repeat(50_000) });
    const page = await world.view('triager', '/classes/heavy/records/huge');
    await expect.poll(() => button(card(page, 'Values'), 'Show all 250,000 characters').count()).toBe(LARGE.length);
  });
});
