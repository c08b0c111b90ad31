import { describe, expect, test } from 'vitest';
import { createKey, revokeKey } from '../../../shared/identity/api-keys.ts';
import { lacksBrowser } from '../../support/browser.ts';
import { fillJobs } from './busy-class.ts';
import { button, card, checkingLooks, isOnScreen, PHONE, pasteToken, row, signedIn, tabTo } from './console-tab.ts';
import { JOBS, startWorld, type World, withBrowser } from './world.ts';

const dialog = (page) => page.getByRole('dialog');
const closed = (page) => dialog(page).waitFor({ state: 'detached' });

describe.skipIf(lacksBrowser())('supervising agents', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser, { shown: JOBS, steered: JOBS, jobs: JOBS, refunds: JOBS, ordered: JOBS });
    await fillJobs(world.agent, 'shown');
    return world.stop;
  });
  const lead = () => world.agent('lead', { className: 'jobs' });
  const builder = () => world.agent('builder', { className: 'jobs' });
  const open = (id: string, options = {}) =>
    world.view('lead', `/classes/jobs/records/${id}`, { acts: true, ...options });
  const raise = (id: string, amount: number) => builder().update(id, () => ({ amount }), { evidence: 'asked for' });

  test('a board says who holds what, why a task failed, and what a blocked one waits for', async () => {
    const page = await world.view('watcher', '/classes/shown/board/build');
    await row(page, 'schema').waitFor();
    expect(await page.locator('.column h2').allTextContents()).toEqual([
      'blocked 2',
      'ready 1',
      'delayed 1',
      'held 1',
      'waiting 0',
      'failed 1',
      'cancelled 1',
      'done 1',
    ]);
    expect(await card(page, 'held').textContent()).toMatch(/lexer.*apikey:builder w1.*Held for \d.*2h \d+m left/);
    expect(await card(page, 'failed').textContent()).toMatch(/parser.*SyntaxError in line 3/);
    expect(await card(page, 'failed').innerText()).toMatch(/SyntaxError in line 3\s+The whole error\s+priority/);
    expect(await card(page, 'cancelled').textContent()).toMatch(/theme.*apikey:lead.*out of scope/);
    expect(await card(page, 'delayed').textContent()).toMatch(/cache.*Offered again in/);
    expect(await row(page, 'release').textContent()).toMatch(/Waits for.*checker blocked.*manual missing/);

    const node = (name: RegExp) => card(page, 'Dependencies').getByRole('link', { name });
    const leftOf = async (name: RegExp) => (await node(name).boundingBox()).x;
    expect(await leftOf(/^parser failed$/)).toBeLessThan(await leftOf(/^checker blocked waits for .*parser/));
    expect(await leftOf(/^checker /)).toBeLessThan(await leftOf(/^release /));
    expect(await card(page, 'Dependencies').locator('path').count()).toBe(4);
    expect(await page.getByRole('main').getByRole('button').count()).toBe(0);

    await page.setViewportSize(PHONE.viewport);
    const counts = page.getByRole('navigation', { name: 'Counts' });
    expect(await counts.textContent()).toMatch(/2 blocked.*1 failed/);
    expect([await isOnScreen(counts), await isOnScreen(card(page, 'failed'))]).toEqual([true, true]);
  });

  test('a lead cancels and retries from the board by keyboard, and the board follows', async () => {
    const { builder, lease } = await fillJobs(world.agent, 'steered');
    const page = await world.view('lead', '/classes/steered/board/build', { acts: true });
    await tabTo(page, button(page, 'Cancel build of lexer'));
    await page.keyboard.press('Enter');
    await tabTo(page, page.getByLabel('Reason'));
    await page.keyboard.insertText('we buy one');
    await tabTo(page, button(page, 'Cancel the task'));
    await page.keyboard.press('Enter');
    await card(page, 'cancelled').getByText('we buy one').waitFor();
    await page.getByText('Done: Cancel build of lexer').waitFor();
    await card(page, 'cancelled').locator('[aria-label=lexer]:focus').waitFor();
    await expect(builder.renew('lexer', 'build', lease.version)).rejects.toMatchObject({ code: 'LEASE_LOST' });

    await button(page, 'Retry build of parser').click();
    await button(page, 'Retry the task').click();
    await card(page, 'ready').getByRole('link', { name: 'parser' }).waitFor();
    await button(page, 'Run now: build of cache').click();
    await button(page, 'Run the task now').click();
    await card(page, 'ready').getByRole('link', { name: 'cache' }).waitFor();
  });

  test('a full column has what closed last, however old its record, and ready has what is claimed next', async () => {
    const ordered = world.agent('lead', { className: 'ordered' });
    const ids = Array.from({ length: 16 }, (_, index) => `r${index}`);
    for (const id of ids) await ordered.create(id, { priority: id === 'r15' ? 9 : 0 });
    for (const id of ids.slice(1, 8)) await ordered.cancel(id, 'build');
    const page = await world.view('watcher', '/classes/ordered/board/build');
    const column = (state: string) => card(page, state).locator('.task-card > a').allTextContents();
    await expect.poll(() => column('ready')).toEqual(['r15', 'r0', 'r8', 'r9', 'r10', 'r11']);
    await ordered.cancel('r0', 'build');
    await expect.poll(() => column('cancelled')).toEqual(['r0', 'r7', 'r6', 'r5', 'r4', 'r3']);
  });

  test('a board counts and lists what waits for a decision, behind any number that are decided', async () => {
    const refunds = world.agent('lead', { className: 'refunds' });
    for (let index = 10; index < 23; index++)
      await refunds.create(`r${index}`, { amount: index }, { evidence: 'bill' });
    for (let index = 10; index < 17; index++) {
      await refunds.update(`r${index}`, () => ({ approval: 'approved' }), { premises: ['amount'] });
    }
    await refunds.cancel('r22', 'build');
    await refunds.create('unpriced');
    const page = await world.view('lead', '/classes/refunds/board/build');
    const waiting = card(page, 'Waiting for your approval');
    await waiting.getByText('5 records').waitFor();
    expect(await waiting.getByRole('link').allTextContents()).toEqual(['r17', 'r18', 'r19', 'r20', 'r21']);
    // The review of r22 is still open, but it waits for a build that was cancelled.
    await page.getByRole('link', { name: 'slateplane' }).click();
    await card(page, 'Approvals').getByRole('listitem').filter({ hasText: 'refunds' }).getByText('5 records').waitFor();

    await page.evaluate(`location.hash = '#/classes/refunds/records/unpriced'`);
    await button(page, 'Approve').click();
    await dialog(page).getByText('amount is not set').waitFor();
  });

  test('a conflict in a long value shows the difference, in view', async () => {
    const spec = (last: string) => ({
      ...Object.fromEntries([...'abcdefghijklmnopqrst'].map((key) => [key, key])),
      last,
    });
    await lead().create('long', { spec: spec('former') });
    const page = await open('long', { viewport: { width: 800, height: 500 } });
    await button(page, 'Change spec').click();
    await lead().update('long', () => ({ spec: spec('latter') }));
    await button(page, 'Save').click();
    for (const text of ['"last": "former"', '"last": "latter"']) {
      expect(await isOnScreen(dialog(page).getByRole('alert').getByText(text))).toBe(true);
    }
  });

  test('typed text outlasts the token and the record, and the dialog says what happened', async () => {
    await lead().create('fleeting');
    const { key, id } = await createKey(world.gateway.database, 'lead');
    const address = `${world.gateway.url}/console#/classes/jobs/records/fleeting`;
    const page = await signedIn(world.browser, address, key, { acts: true });
    await button(page, 'Add to log').click();
    const entry = page.getByLabel('New entry');
    await entry.fill('an hour of thought');
    await revokeKey(world.gateway.database, id);
    await lead().write('fleeting', { title: 'news' });
    await pasteToken(page, await world.gateway.key('lead'));
    await row(page, 'title').getByText('news').waitFor();

    await lead().delete('fleeting');
    await page.getByText('This record has been deleted.').waitFor();
    await button(dialog(page), 'Add').click();
    await dialog(page).getByText('The record is gone').waitFor();
    expect(await entry.inputValue()).toBe('an hour of thought');
  });

  test('a cancel does not hit a task that was claimed after the person looked', async () => {
    await lead().create('raced');
    const page = await open('raced');
    await button(page, 'Cancel build of raced').click();
    await builder().claim('raced', 'build');
    await button(page, 'Cancel the task').click();
    await expect
      .poll(() => dialog(page).getByRole('alert').textContent())
      .toMatch(/build was.*ready.*now.*held.*builder/);
    expect((await lead().get('raced')).fields.build.state).toBe('held');
  });

  test('nobody approves an amount that they did not see', async () => {
    await lead().create('refund', { amount: 40 }, { evidence: 'receipt' });
    const page = await open('refund', PHONE);
    expect(await card(page, 'Decide approval').textContent()).toMatch(/Not decided.*amount40/);
    await button(page, 'Approve').click();
    await raise('refund', 4000);
    await row(page, 'amount').getByText('4000').waitFor();
    expect(await dialog(page).textContent()).not.toContain('4000');

    await button(dialog(page), 'Approve').click();
    await expect
      .poll(() => dialog(page).getByRole('alert').textContent())
      .toMatch(/amount was40and is now4000.*builder/);
    expect(await button(dialog(page), 'Approve').getAttribute('aria-disabled')).toBe('true');
    expect((await lead().get('refund')).fields.approval.value).toBeUndefined();

    await button(page, 'Review with these changes').click();
    expect(await dialog(page).textContent()).toContain('amount4000');
    await button(dialog(page), 'Approve').click();
    await closed(page);
    expect((await lead().get('refund')).fields.approval).toMatchObject({ value: 'approved', by: 'apikey:lead' });

    await card(page, 'Decide approval').getByText('approved', { exact: true }).waitFor();
    await button(page, 'Change amount').click();
    expect(await dialog(page).textContent()).toMatch(/In the record refund.*Saving takes away approval/);
    await page.keyboard.press('Escape');
    await raise('refund', 50);
    await card(page, 'Decide approval').getByText('An earlier decision no longer holds').waitFor();
    await button(page, 'Deny').click();
    await button(dialog(page), 'Deny').click();
    await card(page, 'Decide approval').getByText('denied').waitFor();
    const board = await world.view('lead', '/classes/jobs/board/build');
    await expect.poll(() => row(board, 'refund').textContent()).toContain('approval: denied');
  });

  test("a field's form follows its type, and refuses in plain words", async () => {
    await lead().create('form', { title: 'old' });
    const page = await open('form');
    const value = page.getByLabel(/^New (value|entry)/);
    async function save(label = 'Save') {
      await button(dialog(page), label).click();
      await closed(page);
    }
    await button(page, 'Change title').click();
    expect(await value.inputValue()).toBe('old');
    await value.fill('42');
    await save();
    await button(page, 'Change urgent').click();
    await value.selectOption('false');
    await save();
    await button(page, 'Change needs').click();
    await value.fill('["a"]');
    await save();
    await button(page, 'Add to log').click();
    await value.fill('noted');
    await save('Add');

    await button(page, 'Change amount').click();
    await page.getByLabel('Evidence', { exact: true }).fill('the invoice');
    for (const [text, words] of [
      ['1.5', 'amount takes a whole number'],
      ['9007199254740993', 'cannot be stored as you typed it'],
    ]) {
      await value.fill(text);
      await button(page, 'Save').click();
      await dialog(page).getByText(words).waitFor();
    }
    await value.fill('7');
    await save();
    expect((await lead().get('form')).fields).toMatchObject({
      title: { value: '42' },
      urgent: { value: false },
      needs: { value: ['a'] },
      log: { entries: [{ value: 'noted' }] },
      amount: { value: 7, evidence: 'the invoice' },
    });
  });

  test('an act whose answer was lost is sent again, and done once', async () => {
    await lead().create('lost');
    const { proxy, page } = await world.viewThroughProxy('lead', '/classes/jobs/records/lost', { acts: true });
    await button(page, 'Add to log').click();
    await page.getByLabel('New entry').fill('once');
    proxy.become('lose');
    await button(dialog(page), 'Add').click();
    await page.getByText('may or may not have been done').waitFor();
    proxy.become('up');
    await button(dialog(page), 'Add').click();
    await closed(page);
    expect((await lead().get('lost')).fields.log.count).toBe(1);

    await card(page, 'log').getByText('once').waitFor();
    await button(page, 'Delete the record').click();
    proxy.become('lose');
    await button(page, 'Delete for good').click();
    await page.getByText('This record has been deleted.').waitFor();
    await dialog(page).getByText('may or may not have been done').waitFor();
    proxy.become('hang');
    await button(page, 'Delete for good').click();
    for (const key of ['Escape', 'Escape']) await page.keyboard.press(key);
    await button(dialog(page), 'Sending…').waitFor();
    expect(await button(page, 'Close').getAttribute('aria-disabled')).toBe('true');
    proxy.become('up');
    await page.getByText('Done: Delete lost').waitFor();
  });

  test('a record is deleted after a confirmation, and only as it was seen', async () => {
    await lead().create('erased', { title: 'private' });
    const page = await open('erased', { alone: true });
    // On a busy machine, keys come sooner than the next frame.
    await page.evaluate('void (requestAnimationFrame = () => 0)');
    await button(page, 'Delete the record').click();
    await dialog(page).waitFor();
    await page.keyboard.press('Escape');
    await closed(page);
    await page.locator('button:focus', { hasText: 'Delete the record' }).waitFor();

    await page.keyboard.press('Enter');
    expect(await dialog(page).textContent()).toContain('Tasks that depend on its unfinished work stay blocked');
    await builder().write('erased', { log: 'still in use' });
    await button(page, 'Delete for good').click();
    await dialog(page).getByText('still in use').waitFor();
    await button(page, 'Review with these changes').click();
    await button(page, 'Delete for good').click();
    await card(page, 'Records').waitFor();
    await expect(lead().get('erased')).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  test('controls that the roles, a fence or the strength do not allow are absent', async () => {
    const controls = async (name: string) => {
      const page = await world.view(name, '/classes/shown/records/parser');
      await card(page, 'Tasks').waitFor();
      const buttons = page.getByRole('main').locator('button:not(.mark)');
      return buttons.evaluateAll((all) => all.map((each) => each.ariaLabel ?? each.textContent));
    };
    expect(await controls('watcher')).toEqual([]);
    expect(await controls('builder')).toEqual(['Retry build of parser', 'Change amount', 'Add to log']);
    const all = await controls('lead');
    expect(all).toEqual(expect.arrayContaining(['Delete the record', 'Approve', 'Cancel review of parser']));
    expect(all.join()).not.toMatch(/result|sealed/);
  });

  test('the activity comes from the feed, with lapses, and forgets a deleted record', async () => {
    await lead().create('busy', { title: 'a secret plan' });
    const { proxy, page } = await world.viewThroughProxy('watcher', '/classes/jobs/activity');
    await card(page, 'Activity').getByText('a secret plan').waitFor();
    await builder().claim('busy', 'build', { lease_seconds: 1 });
    await page.getByText('The lease of apikey:builder on build lapsed').waitFor();
    await lead().delete('busy');
    await expect
      .poll(() => page.getByRole('listitem').first().textContent())
      .toContain('apikey:lead deleted the record');
    expect(await page.content()).not.toContain('a secret plan');
    expect(proxy.requests.filter((url) => url.includes('/records'))).toEqual([]);
  });

  test('the list searches, takes ranges and orders', async () => {
    const page = await world.view('watcher', '/classes/shown');
    const ids = () => card(page, 'Records').getByRole('rowheader').allTextContents();
    await page.getByLabel('Field', { exact: true }).selectOption('priority');
    await page.getByLabel('Comparison').selectOption('is at least');
    await page.getByLabel('Value').fill('3');
    await page.keyboard.press('Enter');
    await expect.poll(ids).toEqual(['lexer', 'parser', 'schema']);
    await page.getByLabel('Order').selectOption('priority, highest first');
    await expect.poll(ids).toEqual(['schema', 'parser', 'lexer']);
    await page.getByLabel('Search').fill('writing');
    await page.keyboard.press('Enter');
    await expect.poll(ids).toEqual(['parser', 'lexer']);
    expect(await page.locator('.snippet').first().textContent()).toBe('Write the parser');
  });

  test('axe-core finds nothing serious, and every page fits: in light, and in dark on a phone', async () => {
    const page = await world.view('lead', '/classes');
    const check = checkingLooks(page);
    await check(card(page, 'shown'));
    for (const [route, ready] of [
      ['/board/build', card(page, 'Dependencies')],
      ['/activity', page.getByText('cancelled build')],
      ['/records/lexer', page.getByRole('timer')],
    ]) {
      await page.evaluate(`location.hash = '#/classes/shown${route}'`);
      await check(ready);
    }
    await button(page, 'Change approval').click();
    await check(dialog(page));
    await page.keyboard.press('Escape');
    await button(page, 'Sign out').click();
    await check(page.getByLabel('API key or token'));
  });
});
