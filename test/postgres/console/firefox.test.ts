import { beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { lacksFirefox, launchFirefox } from '../../support/browser.ts';
import { classOf, startGateway } from '../../support/gateway.ts';
import { fillJobs } from './busy-class.ts';
import { JOBS } from './world.ts';

describe.skipIf(lacksFirefox())('the main paths in Firefox', () => {
  let gateway: Awaited<ReturnType<typeof startGateway>>;
  let browser: Awaited<ReturnType<typeof launchFirefox>>;
  beforeAll(async () => {
    [gateway, browser] = await Promise.all([startGateway(inject('postgresUrl')), launchFirefox()]);
    await gateway.apply(classOf('jobs', JOBS));
    return () => browser.close().then(gateway.stop);
  });
  const agent = (name: string, { className, worker = '' }) =>
    createClient({ url: gateway.url, token: () => gateway.key(name), worker }).class(className);

  test('on a phone, a lead retries, sees the board, searches, approves and follows the activity', async () => {
    const width = 360;
    const { lead } = await fillJobs(agent, 'jobs');
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    const errors: unknown[] = [];
    page.on('pageerror', (error) => errors.push(error));
    page.setDefaultTimeout(60_000);
    await page.setViewport({ width, height: 800 });

    const textOf = (selector: string) => page.evaluate((found) => document.querySelector(found)?.textContent, selector);
    const sees = (selector: string, text: string) => expect.poll(() => textOf(selector)).toContain(text);
    async function pressEnterOn(selector: string) {
      await (await page.waitForSelector(selector)).focus();
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
      await page.keyboard.press('Enter');
    }

    await page.goto(`${gateway.url}/console`);
    await page.waitForSelector('#token:focus');
    await page.keyboard.type(`${await gateway.key('lead')}\n`);
    await pressEnterOn('[aria-label="Retry all: SyntaxError in line #"]');
    await sees('dialog[open] [type=submit]', 'Retry 1 task');
    await pressEnterOn('dialog[open] [type=submit]');
    await sees('.outcome', 'Retried 1 task.');
    await pressEnterOn('dialog[open] .choices button');
    await pressEnterOn('[href$="board/build"]');
    await sees('.graph', 'checker');
    await sees('[aria-label=ready]', 'parser');

    await pressEnterOn('.tabs a');
    await (await page.waitForSelector('[type=search]')).type('refunds\n');
    await sees('.snippet', 'Refund the order');
    await pressEnterOn('.records a');
    await sees('.timeline', 'amount');
    await pressEnterOn('.approval .primary');
    await sees('dialog[open]', 'amount40');
    await pressEnterOn('dialog[open] [type=submit]');
    await sees('.done', 'Done: Set approval to approved');
    await sees('[aria-label="Decide approval"] .tag', 'approved');
    expect((await lead.get('refund')).fields.approval.value).toBe('approved');

    await pressEnterOn('a.crumb');
    await pressEnterOn('.tabs a:last-child');
    await sees('.happening', 'wrote approval');
    expect(errors).toEqual([]);
  });
});
