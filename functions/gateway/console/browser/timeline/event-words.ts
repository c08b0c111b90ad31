import type { FeedEvent, HistoryEvent } from '../../../../../clients/typescript/src/index.ts';
import { inOwnDirection, spanText } from '../format.ts';
import { actorOf } from '../parts/agent.tsx';

export interface EventWords {
  /** Under the mark. It is part of the phrase, so that someone who speaks to the browser can say what they see. */
  label: string;
  /** Follows the agent's name, if the event has one. */
  phrase: string;
}

export function eventWords(event: HistoryEvent | FeedEvent): EventWords {
  const field = inOwnDirection(event.field ?? '');
  const { lease_seconds: lease, retry_after_seconds: delay } = event;
  switch (event.action) {
    case 'create':
      return { label: 'created', phrase: 'created the record' };
    case 'write':
      if (event.unset) return { label: `unset ${field}`, phrase: `unset ${field}` };
      if (event.add !== undefined) {
        return { label: field, phrase: `added ${event.add.toLocaleString('en')} to ${field}` };
      }
      return { label: field, phrase: `wrote ${field}` };
    case 'claim': {
      const length = lease === undefined ? '' : ` for ${spanText(lease)}`;
      if (event.former_owner === undefined) return { label: 'claimed', phrase: `claimed ${field}${length}` };
      const former = ownerText(event.former_owner);
      return { label: 'took over', phrase: `took over ${field}${length}, after the lease of ${former} lapsed` };
    }
    case 'release': {
      if (event.done) return { label: 'finished', phrase: `finished ${field}` };
      if (event.waiting) return { label: 'wait', phrase: `let ${field} wait` };
      const retry = delay ? `, to be retried after ${spanText(delay)}` : '';
      if (event.failed) return { label: 'failed', phrase: `failed at ${field}${retry}` };
      return { label: 'released', phrase: `released ${field}${retry}` };
    }
    case 'cancel':
      return { label: 'cancelled', phrase: `cancelled ${field}` };
    case 'reopen':
      if (event.resume) return { label: 'resumed', phrase: `resumed ${field}` };
      return { label: 'reopened', phrase: `reopened ${field}` };
    case 'checkpoint':
      return { label: 'checkpoint', phrase: `saved the checkpoint of ${inOwnDirection(event.role ?? '')}` };
    case 'admin':
      return { label: 'intervened', phrase: `intervened${field && ` in ${field}`}` };
    case 'call': {
      const outcome = event.cut_off ? 'cut off' : (event.status ?? 'not sent');
      const details = `${event.method} ${event.path}, ${outcome}, cost ${event.cost}`;
      return { label: 'called', phrase: `called ${event.upstream} for ${field}: ${details}` };
    }
    case 'lapse':
      if (event.cause) return { label: event.cause, phrase: `${field} reached its ${event.cause}` };
      return { label: 'lapsed', phrase: `The lease of ${ownerText(event.owner ?? '')} on ${field} lapsed` };
    case 'wake':
      return { label: 'woke', phrase: `The wait of ${field} ended` };
    case 'expire':
      return { label: 'expired', phrase: 'The record expired' };
    case 'delete':
      return { label: 'deleted', phrase: event.by === undefined ? 'The record was deleted' : 'deleted the record' };
  }
}

function ownerText(owner: string): string {
  const { identity, worker = '' } = actorOf(owner);
  return [identity, worker].map(inOwnDirection).join(' ').trim();
}
