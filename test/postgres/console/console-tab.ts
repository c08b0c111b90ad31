import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

/**
 * A tab that closes with the test. The test fails if the page broke its content security policy, threw,
 * opened a dialog, or sent anything but a GET to its own origin.
 */
export async function openTab(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on('pageerror', (error) => faults.push(`threw: ${error.message}`));
  page.on('dialog', (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on('request', (request) => {
    const isOwnRead = request.method() === 'GET' && new URL(request.url()).origin === new URL(url).origin;
    if (!isOwnRead) faults.push(`sent: ${request.method()} ${request.url()}`);
  });
  await page.exposeFunction('reportViolation', (directive: string) => faults.push(`violated: ${directive}`));
  await page.addInitScript(`addEventListener('securitypolicyviolation', (e) => reportViolation(e.effectiveDirective))`);
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return { page, faults };
}

/** By keyboard alone: the box has the focus from the start. */
export async function pasteToken(page: Page, token: string) {
  await page.locator('#token:focus').waitFor();
  await page.keyboard.insertText(token);
  await page.keyboard.press('Enter');
}

export async function signedIn(browser: Browser, url: string, token: string, options?: BrowserContextOptions) {
  const { page } = await openTab(browser, url, options);
  await pasteToken(page, token);
  await page.locator('h1:focus').waitFor();
  return page;
}

export const card = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const row = (page: Page, name: string) => page.getByRole('listitem', { name, exact: true });

/** What a screen reader says of each event, oldest first. */
export function eventLabels(page: Page) {
  return card(page, 'Timeline')
    .getByRole('button')
    .evaluateAll((marks) => marks.map((mark) => mark.getAttribute('aria-label')));
}
