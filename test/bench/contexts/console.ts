import type { Browser, Page } from 'playwright-core';
import { launchBrowser } from '../../support/browser.ts';
import { startPostgres } from '../../support/postgres.ts';
import { type Desk, REAL_SIZE, startDesk } from '../../support/seed-desk.ts';
import { report, sideBySide } from '../support/figures.ts';

/** Just enough to fill a page of each list. */
const SMALL_SIZE = { records: 200, failed: 40, ready: 30, children: 10 };
const CLASS = '/classes/requests';

/** `first` is drawn with a page's first data. `last` is drawn by what it searches for afterwards, if anything. */
const PAGES = {
  'The first page': {
    route: '/',
    first: '.numbers td',
    last: 'main:has(.causes):has(.detailed):has([aria-label=Approvals])',
  },
  'A list': { route: CLASS, first: '.records td' },
  'A list of failed tasks': { route: `${CLASS}?where=research:failed&order_by=@created`, first: '.records td' },
  'A board': {
    route: `${CLASS}/board/research`,
    first: '.task-card',
    last: 'main:has([aria-label=done] .task-card):has(.found)',
  },
  'A queue': { route: `${CLASS}/queue/research`, first: '.depth', last: 'main:has(.causes):has(.numbers)' },
  'The activity': { route: `${CLASS}/activity`, first: '.happening' },
  'A job': { route: `${CLASS}/records/tides`, first: '.task', last: '.children li' },
};

/** Milliseconds from a change of address until a frame has been drawn with each of these. */
const timesOf = (page: Page, route: string, selectors: string[]): Promise<number[]> =>
  page.evaluate(`(async () => {
    const started = performance.now();
    location.hash = ${JSON.stringify(route)};
    const times = [];
    for (const selector of ${JSON.stringify(selectors)}) {
      while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
      times.push(performance.now() - started);
    }
    return times;
  })()`);

async function openConsole(browser: Browser, { gateway }: Desk) {
  const page = await browser.newPage();
  await page.goto(`${gateway.url}/console#/classes`);
  await page.fill('#token', await gateway.key('lead'));
  await page.keyboard.press('Enter');
  await page.locator('.class-name').first().waitFor();
  return page;
}

async function comparePages(pages: Page[]) {
  for (const [name, { route, ...drawn }] of Object.entries(PAGES)) {
    const selectors = Object.values(drawn);
    for (const index of selectors.keys()) {
      const [large, small] = pages.map((page) => async () => {
        const times = await timesOf(page, route, selectors);
        await timesOf(page, '/classes', ['.class-name']);
        return times[index];
      });
      const ratio = await sideBySide(large, small);
      const measure = `${name}, at 100,000 records against 200: ${index === 0 ? 'first paint' : 'until it is whole'}`;
      report({ measure, target: index === 0 ? { atMost: 2 } : undefined, ...ratio('ms') });
    }
  }
}

export async function consolePages() {
  const postgres = await startPostgres({ fsync: true });
  const desks: Desk[] = [];
  const browser = await launchBrowser();
  try {
    for (const size of [REAL_SIZE, SMALL_SIZE]) desks.push(await startDesk(postgres.url, size));
    for (const { gateway } of desks) await gateway.database`vacuum analyze`;
    await comparePages(await Promise.all(desks.map((desk) => openConsole(browser, desk))));
  } finally {
    await browser.close();
    for (const desk of desks) await desk.stop();
    await postgres.stop();
  }
}
