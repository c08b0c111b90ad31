import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { lacksBrowser } from '../../support/browser.ts';
import { button, card, eventLabels, row, signedIn } from './console-tab.ts';
import { withBrowser } from './world.ts';

// One for both runs, so that the second finds the code that tsx has compiled.
const temporary = mkdtempSync(join(tmpdir(), 'demo-'));
afterAll(() => rmSync(temporary, { recursive: true }));

function startDemo(command: string, args: string[]) {
  // The demo must leave a developer's own database alone, so this one cannot be opened.
  const env = { ...process.env, TMPDIR: temporary, DATABASE_URL: 'not a database' };
  const child = spawn(command, [...args, '--pace', '0'], { cwd: join(import.meta.dirname, '../../..'), env });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({
    code,
    output,
    databasesLeft: readdirSync(temporary).filter((name) => name.startsWith('slateplane')),
  }));
  onTestFinished(async () => {
    child.kill();
    await ended;
  });
  async function printed(pattern: RegExp) {
    await expect.poll(() => output, { timeout: 400_000 }).toMatch(pattern);
    return pattern.exec(output)?.[1] as string;
  }
  return { child, ended, printed };
}

test('npm run demo runs to its end without a terminal, and leaves nothing behind', async () => {
  const { code, output, databasesLeft } = await startDemo('npm', ['run', '--silent', 'demo', '--']).ended;
  expect(output).toMatch(/refused with CONFLICT.*approves.*takes over.*refused with LEASE_LOST.*Done:/s);
  expect({ code, databasesLeft }).toEqual({ code: 0, databasesLeft: [] });
});

const inBrowser = withBrowser.skipIf(lacksBrowser());

inBrowser('the demo waits for an approval, and the console shows all that happens', async ({ browser }) => {
  // Optimising the embedded database's code would take longer than the demo runs.
  const demo = startDemo(process.execPath, ['--liftoff-only', '--import', 'tsx', 'infra/demo/main.ts', '--wait']);
  const [address, token] = [await demo.printed(/Console: (\S+)\n/), await demo.printed(/Token: +(\S+)\n/)];
  const page = await signedIn(browser, address, token, { acts: true });
  await card(page, 'blocked').getByRole('listitem', { name: 'cart-retries' }).waitFor();
  demo.child.stdin.write('\n');
  await demo.printed(/Your turn/);
  await card(page, 'ready').getByRole('link', { name: 'checkout-latency', exact: true }).click();
  await card(page, 'Decide approval').getByText('Roll production back').waitFor();
  await button(page, 'Approve').click();
  await button(page.getByRole('dialog'), 'Approve').click();
  await demo.printed(/stays up/);

  const incidents = createClient({ url: new URL(address).origin, token }).class('incidents');
  const history = async (field: string) => (await incidents.history('checkout-latency', { field })).events;
  expect(await history('affected')).toMatchObject([
    { by: 'apikey:triager', value: ['checkout'] },
    { by: 'apikey:fixer-1', value: ['checkout', 'payments'] },
    { by: 'apikey:triager', value: ['checkout', 'payments', 'cart'] },
  ]);
  expect(await history('remediation')).toMatchObject([
    { by: 'apikey:fixer-1', action: 'claim' },
    { by: 'apikey:fixer-2', action: 'claim' },
    { by: 'apikey:fixer-2', action: 'release', done: true },
  ]);
  expect(await history('fix')).toMatchObject([{ by: 'apikey:fixer-2' }]);

  await expect.poll(() => eventLabels(page)).toContain('apikey:triager claimed postmortem for 30m');
  await page.getByRole('button', { name: /fixer-2 took over .* apikey:fixer-1 lapsed/ }).waitFor();
  expect(await page.locator('.lane').count()).toBe(4);
  expect(await card(page, 'notes').textContent()).toMatch(/got CONFLICT.*got LEASE_LOST/);
  expect(await row(page, 'status').textContent()).toContain('resolved');
  expect(await row(page, 'summary').textContent()).toContain('Stale');

  demo.child.kill('SIGINT');
  expect(await demo.ended).toMatchObject({ code: 0, databasesLeft: [] });
});
