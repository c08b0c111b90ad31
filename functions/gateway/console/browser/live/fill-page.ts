import type { ClassClient, ListOptions, RecordPage } from '../../../../../clients/typescript/src/index.ts';

const CALLS_A_PAGE = 10;

/** The gateway looks at a bounded number of records in a call, so a rare filter can give several short pages in a row. */
export async function fillPage(records: ClassClient, options: ListOptions & { limit: number }): Promise<RecordPage> {
  const page = await records.list(options);
  for (let calls = 1; page.next_cursor && page.records.length < options.limit && calls < CALLS_A_PAGE; calls++) {
    const limit = options.limit - page.records.length;
    const more = await records.list({ ...options, cursor: page.next_cursor, limit });
    page.records.push(...more.records);
    page.next_cursor = more.next_cursor;
  }
  return page;
}
