import { Hono } from 'hono';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listen } from '../../../cli/servers/listen.ts';
import { createKey, revokeKey } from '../../../shared/identity/api-keys.ts';
import { lacksBrowser } from '../../support/browser.ts';
import { startServer } from '../../support/built-cli.ts';
import { card, eventLabels, openTab, pasteToken, row, signedIn } from './console-tab.ts';
import { EVERYTHING, startWorld, type World, withBrowser } from './world.ts';

describe.skipIf(lacksBrowser())('the console', () => {
  let world: World;
  withBrowser.beforeAll(async ({ browser }) => {
    world = await startWorld(browser);
    return world.stop;
  });

  test('shows markup in ids, values, evidence, entries, checkpoints, workers and filters as text', async () => {
    const markup = (place: string) =>
      `"><img id=planted src=x onerror=alert(1)><script>alert('${place}')</script>&amp;`;
    const id = `${markup('id')}/?#%20 é`;
    const fields = {
      text: { type: 'string', mode: 'soft' },
      data: { type: 'object', mode: 'soft' },
      log: { type: 'append' },
      job: { type: 'task' },
    };
    await world.define({ wild: { idPattern: '.+', fields, roles: { all: { ...EVERYTHING, claim: ['job'] } } } });
    const agent = world.agent('triager', { className: 'wild', worker: markup('worker') });
    // This one has the shape of a JSX element.
    const data = { tag: 'img', props: { id: 'planted' }, [markup('key')]: 1 };
    await agent.create(id, { text: markup('value'), data, log: markup('entry') }, { evidence: markup('evidence') });
    await agent.checkpoint(id, 'all', { [markup('section')]: markup('checkpoint') });
    await agent.claim(id, 'job', { evidence: markup('claim') });

    const page = await world.view('triager', '/classes/wild');
    await page.getByLabel('Value').fill(markup('value'));
    await page.keyboard.press('Enter');
    await page.getByRole('link', { name: `Remove the filter text is ${markup('value')}` }).waitFor();
    await page.getByRole('cell', { name: markup('value') }).waitFor();
    expect(await page.locator('#planted, body script').count()).toBe(0);

    await page.getByRole('link', { name: id }).click();
    await card(page, 'Timeline').waitFor();
    expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(id);
    const shown = await page.getByRole('main').textContent();
    for (const place of ['value', 'key', 'entry', 'evidence', 'section', 'checkpoint', 'claim', 'worker']) {
      expect(shown).toContain(markup(place));
    }
    expect(await page.locator('#planted, body script').count()).toBe(0);
  });

  test('has a policy under which the browser refuses markup from strings, and inline styles', async () => {
    const { page, faults } = await openTab(world.browser, `${world.gateway.url}/console`);
    await expect(page.evaluate(`document.body.innerHTML = '<b>bold</b>'`)).rejects.toThrow('TrustedHTML');
    await page.evaluate(`document.body.setAttribute('style', 'color: red')`);
    await expect.poll(() => faults).toEqual(['violated: require-trusted-types-for', 'violated: style-src-attr']);
    faults.length = 0;
  });

  test('keeps the token out of storage, addresses and the page, and forgets it on a reload', async () => {
    const token = await world.gateway.key('triager');
    const { page } = await openTab(world.browser, `${world.gateway.url}/console`);
    const addresses: string[] = [];
    page.on('request', (request) => addresses.push(request.url()));
    await pasteToken(page, ` Bearer ${token} `);
    await page.getByRole('link', { name: 'incidents' }).first().waitFor();

    expect(await page.context().storageState({ indexedDB: true })).toEqual({ cookies: [], origins: [] });
    expect(await page.evaluate('sessionStorage.length')).toBe(0);
    expect([page.url(), await page.content(), ...addresses].join()).not.toContain(token);
    await page.reload();
    expect(await page.getByLabel('API key or token').inputValue()).toBe('');
  });

  test('says why a token is refused, and signs out when a key is revoked', async () => {
    const { key, id } = await createKey(world.gateway.database, 'viewer');
    const { page } = await openTab(world.browser, `${world.gateway.url}/console`, { clock: true });
    await pasteToken(page, '   ');
    await page.getByText('Paste an API key or a token first.').waitFor();
    await pasteToken(page, 'wrong');
    await page.getByText('The gateway does not know this key.').waitFor();
    const refused = await fetch(`${world.gateway.url}/v1/whoami`, { headers: { authorization: 'Bearer a.b.c' } });
    await pasteToken(page, 'a.b.c');
    await page.getByText((await refused.json()).error.message).waitFor();

    await pasteToken(page, `  export VIEWER=${key}`);
    await page.getByRole('link', { name: 'incidents' }).first().waitFor();
    await revokeKey(world.gateway.database, id);
    await page.clock.fastForward(4000);
    await page.getByText('no longer accepts the token').waitFor();
    expect(await page.textContent('body')).not.toContain('incidents');
  });

  test('shows a viewer only what its role may read', async () => {
    const fixer = world.agent('fixer');
    await world.agent('triager').create('scoped', { status: 'open', root_cause: 'hidden' }, { evidence: 'seen' });
    await fixer.claim('scoped', 'remediation');
    await fixer.checkpoint('scoped', 'fixer', { goal: 'hidden', decisions: '', progress: '', open_questions: '' });

    const page = await world.view('viewer', '/classes/incidents/records/scoped');
    expect(await row(page, 'fixer').textContent()).toContain('Its text is for those who can read all');
    expect(await eventLabels(page)).toEqual([
      'apikey:triager created the record',
      'apikey:triager wrote status',
      'apikey:fixer saved the checkpoint of fixer',
    ]);
    expect(await page.content()).not.toMatch(/hidden<|root_cause|remediation/);
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('API key or token').waitFor();
    expect(await page.textContent('body')).not.toContain('scoped');
  });

  test('is inside the built command, and works under a path prefix', async () => {
    const server = await startServer(['serve'], { env: { DATABASE_URL: world.gateway.databaseUrl } });
    onTestFinished(async () => void (await server.stop()));
    const proxy = await listen(
      new Hono().get('/team/*', ({ req }) =>
        fetch(req.url.replace(/^.*?\/team/, server.url), { headers: req.header(), redirect: 'manual' }),
      ),
      '127.0.0.1',
      0,
    );
    onTestFinished(proxy.drain);
    const page = await signedIn(world.browser, `${proxy.url}/team/`, await world.gateway.key('triager'));
    await page.getByRole('link', { name: 'incidents' }).first().waitFor();
    expect(page.url()).toBe(`${proxy.url}/team/console`);
  });

  test('is where the address / leads a browser, and no program', async () => {
    const lead = (path: string, accept: string) =>
      fetch(world.gateway.url + path, { headers: { accept } }).then(({ url, status }) => [
        new URL(url).pathname,
        status,
      ]);
    expect(await lead('/', 'text/html,*/*')).toEqual(['/console', 200]);
    expect(await lead('/console/', 'text/html,*/*')).toEqual(['/console', 200]);
    expect(await lead('/', '*/*')).toEqual(['/', 404]);
  });

  test('lets a browser revalidate its files, and has no others', async () => {
    const script = `${world.gateway.url}/console/script.js`;
    const etag = (await fetch(script)).headers.get('etag') ?? '';
    expect((await fetch(script, { headers: { 'if-none-match': etag } })).status).toBe(304);
    expect((await fetch(script, { headers: { 'if-none-match': '"older"' } })).status).toBe(200);
    expect((await fetch(`${world.gateway.url}/console/main.tsx`)).status).toBe(404);
  });
});
