import axe from 'axe-core';
import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

export interface TabOptions extends BrowserContextOptions {
  acts?: boolean;
  /** Lets the test move the page's timers on, with `page.clock`. */
  clock?: boolean;
  /** For a test that leaves the page unfit for another. */
  alone?: true;
}

const DESKTOP = { width: 1280, height: 720 };
export const PHONE = { viewport: { width: 360, height: 700 } };

interface Tab {
  page: Page;
  faults: string[];
  /** Those that tests have opened in it. */
  origins: Set<string>;
  acts?: boolean;
}

/** Signed-out tabs that earlier tests have left. Opening one costs more than most tests do. */
const spareTabs: Tab[] = [];

async function newTab(browser: Browser, url: string, { acts, clock, alone: _, ...options }: TabOptions) {
  const page = await browser.newPage({ reducedMotion: 'reduce', ...options });
  if (clock) await page.clock.install();
  const tab: Tab = { page, faults: [], origins: new Set([new URL(url).origin]), acts };
  const { faults } = tab;
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(`threw: ${error.message}`));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('request', (request) => {
    const isOwn = tab.origins.has(new URL(request.url()).origin);
    if (!isOwn || (request.method() !== 'GET' && !tab.acts)) faults.push(`sent: ${request.method()} ${request.url()}`);
  });
  await page.exposeFunction('reportViolation', (directive: string) => faults.push(`violated: ${directive}`));
  await page.addInitScript(`addEventListener('securitypolicyviolation', (e) => reportViolation(e.effectiveDirective))`);
  return tab;
}

/**
 * A new tab that closes with the test. The test fails if the page broke its content security policy, threw,
 * opened a browser's dialog, called another origin, or sent a change in a tab that was not opened with `acts`.
 */
export async function openTab(browser: Browser, url: string, options: TabOptions = {}) {
  const tab = await newTab(browser, url, options);
  onTestFinished(async () => {
    await tab.page.close();
    expect(tab.faults).toEqual([]);
  });
  await tab.page.goto(url);
  return tab;
}

/** The same, but the tab may have served a test that passed, and is signed out for the next one. */
async function borrowTab(
  browser: Browser,
  url: string,
  { acts, viewport = DESKTOP, colorScheme = 'light' }: TabOptions,
) {
  const tab = spareTabs.pop() ?? (await newTab(browser, url, {}));
  const { page, faults, origins } = Object.assign(tab, { acts });
  origins.add(new URL(url).origin);
  onTestFinished(async ({ task }) => {
    await page.unrouteAll({ behavior: 'ignoreErrors' });
    await page.evaluate(`dispatchEvent(new Event('pagehide'))`);
    await page.locator('#token').waitFor();
    if (task.result.state === 'fail' || faults.length > 0) await page.close();
    else spareTabs.push(tab);
    expect(faults).toEqual([]);
  });
  await page.setViewportSize(viewport);
  await page.emulateMedia({ colorScheme });
  await page.goto(url);
  await page.locator('#token').focus();
  return tab;
}

/** By keyboard alone: the box has the focus from the start. */
export async function pasteToken(page: Page, token: string) {
  await page.locator('#token:focus').waitFor();
  await page.keyboard.insertText(token);
  await page.keyboard.press('Enter');
}

export async function signedIn(browser: Browser, url: string, token: string, options: TabOptions = {}) {
  const canBorrow = Object.keys(options).every((key) => ['acts', 'viewport', 'colorScheme'].includes(key));
  const { page } = await (canBorrow ? borrowTab : openTab)(browser, url, options);
  await pasteToken(page, token);
  await page.locator('h1:focus').waitFor();
  return page;
}

/** Has the gateway answer the page's waiting calls at once, so that a test need not sit out a heartbeat. */
export function cutWaitsShort(page: Page) {
  return page.route(/[?&]wait=/, (route) =>
    route.continue({
      url: route
        .request()
        .url()
        .replace(/wait=\d+/, 'wait=0'),
    }),
  );
}

export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const row = (page: Page, name: string) => page.getByRole('listitem', { name, exact: true });

/** What a screen reader says of each event, oldest first. */
export function eventLabels(page: Page) {
  return card(page, 'Timeline')
    .locator('.mark')
    .evaluateAll((marks) => marks.map((mark) => mark.getAttribute('aria-label')));
}

export const button = (scope: Page | Locator, name: string | RegExp) =>
  scope.getByRole('button', { name, exact: true });

/** Presses Tab until the target has the focus. */
export async function tabTo(page: Page, target: Locator, mostPresses = 60) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element.matches(':focus'))); presses++) {
    expect(presses).toBeLessThan(mostPresses);
    await page.keyboard.press('Tab');
  }
}

/** Whether all of the element is within the window. */
export function isOnScreen(target: Locator) {
  return target.evaluate((element) => {
    const { top, left, bottom, right } = element.getBoundingClientRect();
    return top >= 0 && left >= 0 && bottom <= innerHeight + 1 && right <= innerWidth + 1;
  });
}

/** Where the first character of `text` is drawn inside the element, or undefined if it is cut off. */
export function drawnAt(target: Locator, text: string) {
  return target.evaluate((element, text) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const index = walker.currentNode.textContent.indexOf(text);
      if (index < 0) continue;
      const range = new Range();
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + 1);
      const [letter, box] = [range.getBoundingClientRect(), element.getBoundingClientRect()];
      return letter.right <= box.right + 1 ? letter.x : undefined;
    }
  }, text);
}

/** By all of axe's rules, or only by these. */
async function seriousFindings(page: Page, runOnly?: string[]) {
  await page.evaluate(`globalThis.axe || (() => { ${axe.source} })(); undefined`);
  // Without preload, axe fetches no style sheet, which the page's policy would refuse.
  const options = { preload: false, resultTypes: ['violations'], runOnly };
  const violations = await page.evaluate(async (options) => (await globalThis.axe.run(options)).violations, options);
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes[0].target} ${nodes[0].failureSummary}`);
}

/** Gives a check that axe finds nothing serious and that the page fits: in light, and in dark on a phone. */
export function checkingLooks(page: Page) {
  const looks = [
    { colorScheme: 'light', viewport: page.viewportSize() },
    // The document is the same, so only the rules that go by colour or layout can find more.
    {
      colorScheme: 'dark',
      ...PHONE,
      rules: ['color-contrast', 'link-in-text-block', 'scrollable-region-focusable', 'button-name', 'link-name'],
    },
  ];
  return async (ready: Locator) => {
    await ready.waitFor();
    for (const { colorScheme, viewport, rules } of looks) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      // A box learns that it overflows when a frame is laid out.
      await page.evaluate('new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))');
      expect(await seriousFindings(page, rules)).toEqual([]);
      expect(await page.evaluate('document.documentElement.scrollWidth - innerWidth')).toBeLessThanOrEqual(0);
    }
    looks.reverse();
  };
}
