import { useRef, useState } from 'hono/jsx/dom';
import { hasCode, isFault, isTransient } from '../../../../../clients/typescript/src/error.ts';
import { messageOf } from '../../../../../shared/message-of.ts';
import { timeText } from '../format.ts';
import { noteAct } from '../live/sources.ts';

export interface Sending {
  isSending: boolean;
  /** Why the last attempt failed, in words for a person. */
  problem: string;
  /** Some attempt got no answer. */
  isInDoubt: boolean;
  /** The same request keeps its key, so that sending it again after a lost answer does not act twice. */
  keyOf(request: unknown): string;
  /** Whether it succeeded. */
  send(attempt: () => Promise<unknown>): Promise<boolean>;
}

export function useSending(): Sending {
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState('');
  const [keys] = useState(new Map<string, string>());
  const isInDoubt = useRef(false);
  return {
    isSending,
    problem,
    isInDoubt: isInDoubt.current === true,
    keyOf(request) {
      const text = JSON.stringify(request);
      const key = keys.get(text) ?? randomKey();
      keys.set(text, key);
      return key;
    },
    async send(attempt) {
      setSending(true);
      setProblem('');
      try {
        await attempt();
        return true;
      } catch (error) {
        setProblem(problemText(error, isInDoubt.current === true));
        isInDoubt.current ||= leavesDoubt(error);
        return false;
      } finally {
        setSending(false);
        noteAct();
      }
    },
  };
}

export const leavesDoubt = (error: unknown): boolean => isTransient(error) || isFault(error);

/** `wasInDoubt`: an earlier attempt got no answer. */
function problemText(error: unknown, wasInDoubt: boolean): string {
  if (leavesDoubt(error)) {
    return 'The gateway did not answer, so this may or may not have been done. Send it again: it will not be done twice.';
  }
  const refusal = refusalText({ code: (error as { code?: string }).code, message: messageOf(error) });
  const words = hasCode(error, 'HELD')
    ? 'An agent holds a task of this record. Cancel the task first, or wait for it.'
    : refusal;
  return words + (wasInDoubt ? ' Your earlier attempt, which got no answer, may have been done.' : '');
}

/** The gateway's own words are for an agent, which wrote the request and can turn to other work. */
export function refusalText({ code, message }: { code?: string; message: string }): string {
  if (code === 'NOT_FOUND') return 'The record is gone: it was deleted, it expired, or you may no longer see it.';
  if (code === 'UNAUTHENTICATED') return 'Your former token was refused. Send this again.';
  if (code === 'CONFLICT') return 'It changed after you saw it.';
  return message
    .replace(/^writes\[0\]\.(?:value|add)(?:\.|(?=\[))/, '')
    .replace(/^writes\[0\]\.(?:value|add)/, 'The value')
    .replace(/(?<!")\b\d{4}-\d\d-\d\dT[\d:.]+Z/g, timeText);
}

// Not randomUUID, which a page that is served over plain HTTP lacks.
function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join('-');
}
