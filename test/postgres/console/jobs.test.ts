import { describe, expect, test } from 'vitest';
import { lacksBrowser } from '../../support/browser.ts';
import { button, card, eventLabels, row } from './console-tab.ts';
import { startWorld, type World, withBrowser } from './world.ts';

const customer = { type: 'string', mode: 'versioned', immutable: true };
const lead = { identities: ['apikey:lead'], read: ['*'], write: ['*'], claim: ['work'], manage: ['work'] };

const REQUESTS = {
  fields: {
    budget: { type: 'integer', mode: 'versioned' },
    spent: { type: 'integer', mode: 'counter', maxBy: 'budget' },
    feedback: { type: 'string', mode: 'soft' },
    work: { type: 'task', maxAttempts: 1 },
  },
  roles: { lead },
};
const QUESTIONS = {
  fields: { spent: { type: 'integer', mode: 'counter' }, work: { type: 'task', maxAttempts: 1 } },
  roles: { lead },
};

const decision = (...reliesOn: string[]) => ({ type: 'boolean', mode: 'versioned', reliesOn });
const PAYMENTS = {
  fields: {
    amount: { type: 'integer', mode: 'versioned' },
    manager: decision('amount'),
    cfo: decision('amount', 'manager'),
    pay: { type: 'task', when: { manager: [true], cfo: [true] } },
  },
  roles: {
    lead: { identities: ['apikey:lead'], read: ['*'], write: ['*'], manage: ['pay'] },
    cfo: { identities: ['apikey:cfo'], read: ['*'], write: ['cfo'] },
  },
};

const limited = (records: object, scopes: object) => ({ identities: ['apikey:customers/*'], records, ...scopes });
const ORDERS = {
  fields: {
    customer,
    amount: { type: 'integer', mode: 'versioned' },
    title: { type: 'string', mode: 'soft', search: true },
    approval: { type: 'boolean', mode: 'versioned', reliesOn: ['amount'] },
    work: { type: 'task' },
  },
  roles: {
    lead,
    owner: limited({ customer: '$name' }, { read: ['*'], write: ['title', 'approval'], manage: ['work'] }),
    visitor: limited({ customer: 'showroom' }, { read: ['customer', 'title', 'work'] }),
  },
};

describe.skipIf(lacksBrowser())('long jobs and limited roles in the console', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser, { requests: REQUESTS, questions: QUESTIONS, orders: ORDERS, payments: PAYMENTS });
    return world.stop;
  });
  const [requests, questions, orders] = ['requests', 'questions', 'orders'].map(
    (className) => () => world.agent('lead', { className }),
  );
  const dialog = (page) => page.getByRole('dialog');

  test('a job shows its wait, and a child spends the budget of its parent', async () => {
    await requests().create('study', { budget: 5000 });
    const { version } = await requests().claim('study', 'work');
    await requests().createChildren('study', 'work', version, 'ask', [{ class: 'questions', id: 'q0' }]);
    await questions().write('q0', [{ field: 'spent', add: 1200 }]);
    const until = { children: true, premises: [{ field: 'feedback', version: 0 }], seconds: 10_500 };
    await requests().release('study', 'work', version, { until });

    const page = await world.view('lead', '/classes/requests/board/work', { acts: true });
    expect(await card(page, 'waiting').textContent()).toMatch(
      /study.*Waits until its children have ended, or a change of feedback. Goes on anyway in 2h/,
    );
    await card(page, 'waiting').getByRole('link', { name: 'study' }).click();
    expect(await row(page, 'spent').textContent()).toContain('1,200 of 5,000');
    expect((await eventLabels(page)).slice(-2)).toEqual([
      'apikey:lead added 1,200 to spent',
      'apikey:lead let work wait',
    ]);

    await page.getByRole('link', { name: 'q0' }).click();
    await button(page, 'Add to spent').click();
    await page.getByLabel('Amount to add').fill('4000');
    await button(dialog(page), 'Add').click();
    await dialog(page)
      .getByRole('alert')
      .getByText(/5,?000/)
      .waitFor();
    await page.getByLabel('Amount to add').fill('3800');
    await button(dialog(page), 'Add').click();
    await page.getByRole('link', { name: 'study' }).click();
    await page.getByRole('heading', { name: 'study' }).waitFor();
    expect(await row(page, 'spent').textContent()).toContain('5,000 of 5,000 used up');
  });

  test('a retry keeps the saved steps, unless the person says otherwise', async () => {
    await requests().create('retried');
    const page = await world.view('lead', '/classes/requests/records/retried', { acts: true });
    for (const keeps of [true, false]) {
      const { version } = await requests().claim('retried', 'work');
      await requests().saveStep('retried', 'work', version, 'plan', 1);
      await requests().release('retried', 'work', version, { failed: true });
      await row(page, 'work')
        .getByText(keeps ? '1 attempt' : '2 attempts')
        .waitFor();
      await button(page, 'Retry work of retried').click();
      if (!keeps) await page.getByLabel('Starts afresh').check();
      await button(page, 'Retry the task').click();
      await page.getByText('Done: Retry').waitFor();
      expect((await requests().listSteps('retried', 'work')).steps).toHaveLength(keeps ? 1 : 0);
    }
  });

  test('in a chain, an approval waits for a person only once the one before it is given', async () => {
    const payments = world.agent('lead', { className: 'payments' });
    for (const id of ['early', 'due', 'dropped']) await payments.create(id, { amount: 9 });
    for (const id of ['due', 'dropped']) await payments.update(id, () => ({ manager: true }), { premises: ['amount'] });
    await payments.cancel('dropped', 'pay');
    const page = await world.view('cfo', '/', { acts: true });
    expect(await card(page, 'Approvals').locator('.need').textContent()).toMatch(/^payments . cfo1 recorddue $/);
    await page.getByRole('link', { name: 'due' }).click();
    await button(page, 'Yes').click();
    await button(dialog(page), 'Yes').click();
    await page.getByRole('link', { name: 'slateplane' }).click();
    await page.getByText('Nothing waits for you.').waitFor();
  });

  test('a limited key has its own records alone, on every page and in every count', async () => {
    for (const [id, name] of [
      ['display', 'showroom'],
      ['own', 'acme'],
      ['foreign', 'globex'],
    ]) {
      await orders().create(id, { customer: name, amount: 7, title: `An order of ${name}` });
    }
    const page = await world.view('customers/acme', '/classes');
    async function visit(route: string, ready) {
      await page.evaluate(`location.hash = '#/classes/orders${route}'`);
      await ready.waitFor();
      expect(await page.content()).not.toMatch(/foreign|globex/);
    }
    await card(page, 'orders').getByText('where customer is acme').waitFor();

    await visit('', page.getByText('1 to 2'));
    const table = page.getByRole('table', { name: 'Records' });
    const column = (await table.getByRole('columnheader').allTextContents()).indexOf('title') + 1;
    const titles = await table.locator(`td:nth-child(${column})`).allInnerTexts();
    expect(titles).toEqual(['An order of showroom', 'An order of acme']);
    await visit('?search=order', page.locator('.snippet').nth(1));
    await visit('/activity', card(page, 'Activity').getByText('An order of acme'));

    await visit('/board/work', card(page, 'ready'));
    expect(await card(page, 'ready').getByRole('heading').textContent()).toBe('ready 2');
    expect(await card(page, 'Waiting for your approval').textContent()).toMatch(/1 recordown/);
    const acts = () => page.locator('main .button').evaluateAll((all) => all.map((each) => each.ariaLabel));
    expect(await acts()).toEqual(['Cancel work of own']);
    await visit('/records/display', row(page, 'title'));
    expect(await acts()).toEqual([]);

    await page.evaluate(`location.hash = '#/classes/orders/records/foreign'`);
    await page.getByText('You can see no live record with this id.').waitFor();
  });
});
