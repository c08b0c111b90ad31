const LONGEST_TEXT = 4000;
const LONGEST_MESSAGE = 2000;
const LONGEST_ASIDE = 200;
const MOST_ERRORS = 8;
/** A getter can make up causes without end. */
const LONGEST_CHAIN = 10_000;
const MOST_ASIDES = 5;
const MOST_FRAMES = 10;

/** A line of a stack, as V8 writes it or as the other engines do. */
const FRAME = /^\s+at |@.*:\d+$/;

/**
 * Whatever a job threw, as its task's `last_error`: each error's stack and then its message, from the one that was
 * thrown down to the root cause, which so has the last line.
 */
export function failureText(thrown: unknown): string {
  const lines: string[] = [];
  try {
    for (const [index, error] of chainOf(thrown).slice(-MOST_ERRORS).entries()) {
      if (index > 0) lines.push('Caused by:');
      lines.push(...framesOf(error), headline(error, LONGEST_MESSAGE) || 'The job failed.');
      for (const other of membersOf(error).slice(1, 1 + MOST_ASIDES)) {
        lines.push(`Also: ${headline(other, LONGEST_ASIDE)}`);
      }
    }
  } catch {
    // Reading a thrown value can itself throw, and the failure must still be recorded.
    lines.push('The job failed.');
  }
  return lines
    .join('\n')
    .slice(-LONGEST_TEXT)
    .replace(/\0|\p{Surrogate}/gu, '\ufffd');
}

function chainOf(thrown: unknown): unknown[] {
  const chain = [thrown];
  while (chain.length < LONGEST_CHAIN) {
    const cause = membersOf(chain.at(-1))[0] ?? partsOf(chain.at(-1)).cause;
    if (cause === undefined || cause === null || chain.includes(cause)) break;
    chain.push(cause);
  }
  return chain;
}

function partsOf(error: unknown): Partial<AggregateError> {
  return Object(error);
}

function membersOf(error: unknown): unknown[] {
  const { errors, message } = partsOf(error);
  return typeof message === 'string' && Array.isArray(errors) ? errors : [];
}

/** The innermost frames, innermost last. */
function framesOf(error: unknown): string[] {
  const { stack, message } = partsOf(error);
  if (typeof stack !== 'string') return [];
  // A message may quote another stack.
  const lines = (message?.includes('\n') ? stack.replace(message, '') : stack).split('\n');
  const frames = lines.filter((line) => FRAME.test(line.slice(0, 1000))).slice(0, MOST_FRAMES);
  return frames.reverse().map((line) => `  ${line.trim()}`);
}

function headline(error: unknown, longest: number): string {
  const { name, message } = partsOf(error);
  if (typeof message !== 'string') {
    return (typeof error === 'object' ? JSON.stringify(error) : String(error)).slice(0, longest).trim();
  }
  const text = message.slice(0, longest).trim();
  return [name === 'Error' ? '' : name, text].filter(Boolean).join(': ');
}
