// One database of 100,000 records. The first tests count all of it, and each later one changes a part of its own.
import { readFile } from 'node:fs/promises';
import type { Browser, Page } from 'playwright-core';
import { describe, expect, inject, test } from 'vitest';
import { lacksBrowser } from '../../support/browser.ts';
import { type Desk, OVERLOADED, startDesk } from '../../support/seed-desk.ts';
import { button, card, checkingLooks, isOnScreen, PHONE, row, signedIn, tabTo } from './console-tab.ts';
import { withBrowser } from './world.ts';

const dialog = (page: Page) => page.getByRole('dialog');
const outcome = (page: Page) => dialog(page).getByRole('alert').textContent();
const tiles = (page: Page) => page.getByRole('list', { name: 'Counts' }).locator('b').allTextContents();
const go = (page: Page, route: string) => page.evaluate(`location.hash = ${JSON.stringify(route)}`);

async function press(page: Page, target) {
  await tabTo(page, target);
  await page.keyboard.press('Enter');
}

describe.skipIf(lacksBrowser())('the console on a bad day, at real size', () => {
  let desk: Desk;
  let browser: Browser;
  withBrowser.beforeAll(async ({ browser: shared }) => {
    browser = shared;
    desk = await startDesk(inject('postgresUrl'));
    return desk.stop;
  });
  const lead = () => desk.as('lead', 'requests');
  const agent = () => desk.as('agent', 'requests');
  const view = async (route: string, { as = 'lead', ...options } = {}) =>
    signedIn(browser, `${desk.gateway.url}/console#${route}`, await desk.gateway.key(as), { acts: true, ...options });
  const stateOf = async (id: string) => (await lead().get(id)).fields.research.state;

  test('a limited key is told of its own records alone, and cannot pause the queue of all', async () => {
    const page = await view('/', { as: 'customers/acme' });
    const expectOnlyOwn = async () => expect(await page.content()).not.toMatch(/globex|initech|market|solar|quote-9/);
    await expect.poll(() => tiles(page)).toEqual(['3', '61', '0', '0']);
    await card(page, 'Failed tasks').getByText('patent-59').waitFor();
    expect(await page.getByRole('row', { name: /^requests/ }).innerText()).toMatch(
      /research\s+0\s+6\s+0\s+0\s+1\s+60\s+0\s+0/,
    );
    await expectOnlyOwn();

    await go(page, '/classes/requests/queue/research');
    await page.getByRole('table', { name: 'Groups' }).getByText('acme').waitFor();
    expect(await card(page, 'Limits').textContent()).toMatch(/Yours that are held0 of 10At most 60 claims in 1h/);
    expect(await button(page, /^Pause/).count()).toBe(0);
    await button(page, 'Retry all that are failed').click();
    await button(page, 'Retry 60 tasks').waitFor();
    await expectOnlyOwn();
  });

  test("a queue's page has its depth, groups, limits and next tick", async () => {
    const page = await view('/classes/requests/queue/research', { timezoneId: 'Asia/Tokyo', locale: 'en-GB' });
    await checkingLooks(page)(card(page, 'Failures by cause').getByText(OVERLOADED));
    const depth = await card(page, 'Depth').locator('.count').allTextContents();
    expect(depth).toEqual(['0', '5,012', '0', '2', '1', '2,000', '0', '92,985']);
    expect(await card(page, 'Limits').textContent()).toMatch(/Held at once2 of 10Claims in the last 1h8 of 60/);
    expect(await page.getByRole('row', { name: /^globex/ }).innerText()).toMatch(
      /full 2 of 2\s+0\s+5,000\s+0\s+2\s+0\s+1,880/,
    );
    expect(await row(page, 'digest').textContent()).toMatch(/Next tick .*, 1[45]:00:00 GMT\+9$/);
  });

  test('the first page counts what waits, at the top also on a phone', async () => {
    const page = await view('/', PHONE);
    await expect.poll(() => tiles(page)).toEqual(['5', '2,001', '2', '1']);
    expect(await isOnScreen(page.getByRole('list', { name: 'Counts' }))).toBe(true);
    await page.setViewportSize({ width: 1280, height: 720 });
    await checkingLooks(page)(page.getByText(OVERLOADED));
    const causes = await card(page, 'Failed tasks').locator('.causes b').allTextContents();
    expect(causes).toEqual(['1,880', '60', '59', '1', '1']);
    expect(await card(page, 'Paused or stuck queues').textContent()).toMatch(/sendResumePaused.*indexStuck/);
  });

  test('one confirmation retries all of one error, through a stop and a lost answer, and says what was left', async () => {
    await lead().write('market-1500', { due: '2020-01-01T00:00:00Z' });
    const page = await view('/classes/requests/queue/research');
    await button(page, `Retry all: ${OVERLOADED}`).click();
    await button(page, 'Retry 1,880 tasks').waitFor();
    let parts = 0;
    await page.route('**/reopen-many', async (route) => {
      if (++parts === 2) {
        await dialog(page).getByText('250 of 1,880').waitFor();
        await button(page, 'Stop').click();
      }
      await (parts === 3 ? route.fetch().then(() => route.abort()) : route.continue());
    });
    await button(page, 'Retry 1,880 tasks').click();
    await expect.poll(() => outcome(page)).toContain('Retried 500 tasks so far.');
    await button(page, 'Go on').click();
    await expect.poll(() => outcome(page)).toContain('Send it again');
    await button(page, 'Go on').click();
    await expect
      .poll(() => outcome(page))
      .toMatch(/^Retried 1,629 tasks\.250 more may .* no answer\.1 was left:market-1500 .*deadline/);
    await checkingLooks(page)(page.locator('dialog button:focus', { hasText: 'Close' }));
    await page.keyboard.press('Enter');

    await button(page, 'Cancel all: TimeoutError').click();
    await button(page, 'Cancel 60 tasks').click();
    await expect.poll(() => outcome(page)).toBe('Cancelled 60 tasks.');
    const ids = ['market', 'market-1500', 'market-1879', 'patent-7', 'survey-7'];
    expect(await Promise.all(ids.map(stateOf))).toEqual(['ready', 'failed', 'ready', 'cancelled', 'failed']);
  });

  test('by keyboard, the first page leads to the acts that clear it', async () => {
    const page = await view('/');
    await button(page, 'Raise budget of solar').waitFor();
    await press(page, button(page, '2 Paused or stuck queues'));
    await press(page, button(page, 'Resume send in mail'));
    await press(page, button(page, 'Resume the queue'));
    await page.getByText('Done: Resume').waitFor();
    await press(page, button(page, 'Raise budget of solar'));
    await page.getByLabel('New value').fill('9000');
    await page.keyboard.press('Enter');
    await expect.poll(() => tiles(page)).toEqual(['5', expect.any(String), '1', '0']);
    await card(page, 'Approvals').getByRole('link', { name: 'quote-8' }).press('Enter');
    await press(page, button(page, 'Approve'));
    await press(page, button(dialog(page), 'Approve'));
    await page.getByText('Done: Set approval').waitFor();
    await page.goBack();
    await expect.poll(() => tiles(page)).toEqual(['4', expect.any(String), '1', '0']);
  });

  test('a queue is paused and resumed from its page', async () => {
    const page = await view('/classes/mail/queue/index');
    for (const [verb, paused] of [
      ['Pause', true],
      ['Resume', false],
    ]) {
      await button(page, `${verb} index in mail`).click();
      await button(page, `${verb} the queue`).click();
      await page.getByText(`Done: ${verb}`).waitFor();
      expect((await desk.as('lead', 'mail').counts('index')).paused).toBe(paused);
    }
  });

  test('a list shows errors, and acts on a selection over its pages, each as it was seen, or on all that match', async () => {
    const page = await view('/classes/requests?where=research:failed&prefix=survey');
    expect(await page.getByRole('row', { name: /^survey-1 / }).textContent()).toContain(
      'TimeoutError: no reply in 30 s',
    );
    await page.getByLabel('Select this page').check();
    await page.getByLabel('Select survey-1', { exact: true }).press('Space');
    await button(page, 'Next page').click();
    await page.getByLabel('Select survey-40').check();
    await lead().cancel('survey-10', 'research');
    await button(page, 'Retry research (25)').click();
    await button(page, 'Retry 25 tasks').click();
    await expect.poll(() => outcome(page)).toBe('Retried 24 tasks.1 was left:survey-10 It changed after you saw it.');
    const ids = ['survey', 'survey-1', 'survey-10', 'survey-40'];
    expect(await Promise.all(ids.map(stateOf))).toEqual(['ready', 'failed', 'cancelled', 'ready']);
    await page.keyboard.press('Escape');

    await button(page, 'Cancel all that match').click();
    await button(page, 'Cancel 34 tasks').click();
    await expect.poll(() => outcome(page)).toBe('Cancelled 34 tasks.');
    expect(await Promise.all(['survey-1', 'solar'].map(stateOf))).toEqual(['cancelled', 'failed']);
  });

  test('many jobs resume with their saved steps, or start afresh', async () => {
    const questions = desk.as('agent', 'questions');
    const page = await view('/classes/questions/queue/answer');
    for (const [id, choice, steps] of [
      ['kept', 'Resumes where it stopped', 1],
      ['fresh', 'Starts afresh', 0],
    ] as const) {
      await questions.create(id);
      const { version } = await questions.claim(id, 'answer');
      await questions.saveStep(id, 'answer', version, 'plan', 1);
      await questions.release(id, 'answer', version, { failed: true });
      await go(page, `/classes/questions?where=answer:failed&prefix=${id}`);
      await page.getByRole('link', { name: id, exact: true }).waitFor();
      await button(page, 'Retry all that match').click();
      await page.getByLabel(choice).check();
      await button(page, 'Retry 1 task').click();
      await expect.poll(() => outcome(page)).toBe('Retried 1 task.');
      await page.keyboard.press('Escape');
      expect((await questions.listSteps(id, 'answer')).steps).toHaveLength(steps);
    }
    await go(page, '/classes/questions?where=answer:ready&prefix=kept');
    await page.getByLabel('Select kept').check();
    await checkingLooks(page)(page.getByText('1 selected'));
  });

  test("a job's story has its budget, wait, steps, calls and tree, each as long as it took", async () => {
    // The job was created 100 minutes ago, and ran from the 20th minute to the 30th.
    const tides = desk.gateway.database`(select key from slateplane.records where id = 'tides')`;
    await desk.gateway.database`
      with made as (update slateplane.records set created_at = now() - interval '100 minutes' where key = ${tides})
      update slateplane.events set at = now() - interval '1 minute' * case body::jsonb->>'action' when 'claim' then 80 else 70 end
      where record_key = ${tides} and slot = 'task:research'`;
    const page = await view('/classes/requests/records/tides');
    const children = page.getByRole('list', { name: 'Children of tides' });
    await button(children, 'Children of coast-2').click();
    await page.getByText('Step outline').click();
    await page.getByText('2 calls of model').click();
    await checkingLooks(page)(page.getByRole('list', { name: 'Children of coast-2' }).getByText('bay-1'));
    const told = (await card(page, 'Tasks').innerText()).replace(/\s+/g, ' ');
    for (const part of [
      'Budget spent 2,400 of 50,000',
      'Waits until its children have ended. Goes on anyway in 2d 23h',
      'runner-1 ran until a wait 10m',
      '{"topic": "tidal power"}',
      '2 calls of model cost 2,400',
      'POST /v1/messages 200, cost 1,200',
      '1,000 children 994 ready 1 waiting 1 failed 4 done',
    ]) {
      expect(told).toContain(part);
    }
    const track = page.locator('.track-row', { hasText: 'ran until a wait' }).locator('.track');
    const [whole, run] = [await track.boundingBox(), await track.locator('span').boundingBox()];
    expect((run.x - whole.x) / whole.width).toBeCloseTo(0.2, 1);
    expect(run.width / whole.width).toBeCloseTo(0.1, 1);

    await button(page, 'Next children').click();
    await children.getByRole('link', { name: 'coast-11' }).waitFor();
    await button(page, '1 failed').click();
    await expect
      .poll(() => children.textContent())
      .toMatch(/^coast-1000 failed LookupError: no source was found[^c]*$/);
  });

  test("times are in the person's zone, a misfit is marked at its path, and a file goes up and comes down", async () => {
    await agent().create('edited');
    const page = await view('/classes/requests/records/edited', { timezoneId: 'Asia/Kolkata', locale: 'en-GB' });
    await button(page, 'Change due').click();
    await page.getByLabel(/^New value, in Asia/).fill('2040-01-31T09:00');
    await button(page, 'Save').click();
    await row(page, 'due').getByText('31 Jan 2040, 09:00:00 GMT+5:30').waitFor();

    const json = page.getByLabel(/as JSON$/);
    await button(page, 'Change plan').click();
    await json.fill('{"sources": [\n  {"weight": 1},\n  {"url": "b", "weight": "heavy"}\n]}');
    await button(page, 'Save').click();
    await expect.poll(() => outcome(page)).toMatch(/^sources\[1\]\.weight must be integer.*Line 3: /);
    const selected = await json.evaluate(({ value, selectionStart, selectionEnd }) =>
      value.slice(selectionStart, selectionEnd),
    );
    const marked = [
      selected,
      await dialog(page).locator('mark').textContent(),
      await json.getAttribute('aria-invalid'),
    ];
    expect(marked).toEqual(['"heavy"', '"heavy"', 'true']);
    await page.keyboard.press('Escape');
    await button(page, 'Add to notes').click();
    await json.fill('{"weight": 2}');
    await button(dialog(page), 'Add').click();

    const buffer = Buffer.concat([Buffer.from('<script>alert(1)</script>'), Buffer.from([0, 255, 13, 10])]);
    await button(page, 'Upload report').click();
    await page.getByLabel('New file').setInputFiles({ name: 'page.html', mimeType: 'text/html', buffer });
    await agent().upload('edited', 'report', 'an earlier draft');
    await button(dialog(page), 'Upload').click();
    await expect.poll(() => outcome(page)).toMatch(/report wasNot setand is now16 bytes text\/plain/);
    await button(page, 'Review with these changes').click();
    await button(dialog(page), 'Upload').click();
    await row(page, 'report').getByText('29 bytes text/html').waitFor();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      button(row(page, 'report'), 'Download report').click(),
    ]);
    expect([download.suggestedFilename(), await readFile(await download.path())]).toEqual([
      'edited-report.bin',
      buffer,
    ]);
    expect((await lead().get('edited')).fields).toMatchObject({
      due: { value: '2040-01-31T03:30:00.000Z' },
      plan: { version: 0 },
      notes: { entries: [{ value: { weight: 2 } }] },
    });

    await go(page, '/classes/requests?prefix=edited');
    await page.getByLabel('Field', { exact: true }).selectOption('due');
    await page.getByLabel(/^Value, in Asia/).fill('2040-01-31T09:00');
    await button(page, 'Filter').click();
    await page.getByRole('link', { name: 'Remove the filter due is 31 Jan 2040, 09:00:00 GMT+5:30' }).waitFor();
    await page.getByRole('cell', { name: '31 Jan 2040, 09:00:00 GMT+5:30' }).waitFor();
  });

  test('the activity is filtered, and its pages join up whatever comes meanwhile', async () => {
    const note = (from: number, count: number) =>
      agent().write(
        'noted',
        Array.from({ length: count }, (_, index) => ({ field: 'notes', value: { weight: from + index } })),
      );
    await agent().create('noted');
    await note(1, 128);
    await agent().write('noted', { title: 'Not a note' });
    await agent().write('wind', { notes: { weight: 999 } });
    const page = await view('/classes/requests/activity');
    const ends = async () => {
      const weights = (await page.locator('.happening').allTextContents()).map(
        (text) => /"weight": (\d+)/.exec(text)?.[1],
      );
      return [weights.length, weights[0], weights.at(-1)];
    };
    await page.getByLabel('Id starts with').fill('noted');
    await page.getByLabel('Field', { exact: true }).selectOption('notes');
    await expect.poll(ends).toEqual([100, '128', '29']);
    await button(page, 'Earlier events').click();
    await expect.poll(ends).toEqual([28, '28', '1']);
    await note(129, 60);
    await button(page, 'Later events').click();
    await expect.poll(ends).toEqual([100, '128', '29']);
    await button(page, 'Resume').click();
    await expect.poll(ends).toEqual([100, '188', '89']);
  });
});
