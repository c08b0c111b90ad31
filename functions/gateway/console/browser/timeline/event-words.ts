import { spanText } from '../format.ts';
import type { Mark } from './lay-out.ts';

export interface EventWords {
  /** Under the mark. */
  label: string;
  /** Follows the agent's name. */
  phrase: string;
}

export function eventWords({ event, tookOverFrom }: Mark): EventWords {
  const { field = '', lease_seconds: lease, retry_after_seconds: delay } = event;
  switch (event.action) {
    case 'create':
      return { label: 'created', phrase: 'created the record' };
    case 'write':
      return { label: field, phrase: `wrote ${field}` };
    case 'claim': {
      const length = lease === undefined ? '' : ` for ${spanText(lease)}`;
      if (!tookOverFrom) return { label: 'claim', phrase: `claimed ${field}${length}` };
      const former = [tookOverFrom.identity, tookOverFrom.worker].join(' ').trim();
      return { label: 'takeover', phrase: `took over ${field}${length}, after the lease of ${former} lapsed` };
    }
    case 'release':
      if (event.done) return { label: 'done', phrase: `finished ${field}` };
      return {
        label: 'release',
        phrase: `released ${field}${delay ? `, to be retried after ${spanText(delay)}` : ''}`,
      };
    case 'reopen':
      return { label: 'reopen', phrase: `reopened ${field}` };
    case 'cancel':
      return { label: 'cancel', phrase: `cancelled ${field}` };
    case 'checkpoint':
      return { label: 'checkpoint', phrase: `saved the checkpoint of ${event.role}` };
    case 'admin':
      return { label: 'admin', phrase: `intervened${field && ` in ${field}`}` };
  }
}
