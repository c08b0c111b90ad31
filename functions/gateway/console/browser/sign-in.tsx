import { useEffect, useRef, useState } from 'hono/jsx/dom';
import { messageOf } from '../../../../shared/message-of.ts';
import type { View } from './parts/view.ts';
import { tokenIn } from './pasted-token.ts';

interface SignInProps {
  /** Why the last session ended, unless the person ended it. */
  farewell: string;
  onToken(token: string): Promise<void>;
}

export function SignIn({ farewell, onToken }: SignInProps): View {
  const input = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState(farewell);
  // Not a layout effect, which first runs before the element is in the document.
  useEffect(() => {
    document.title = 'slateplane';
    input.current?.focus();
  }, []);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    try {
      await onToken(tokenIn(input.current?.value ?? ''));
    } catch (error) {
      setProblem(messageOf(error));
      input.current?.select();
    }
  }

  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width="44" height="44" />
        <h1>slateplane console</h1>
        <p class="muted">
          Supervise your agents: see what they work on and what is stuck, then approve, cancel or retry.
        </p>
        <label for="token">API key or token</label>
        <input id="token" ref={input} type="password" autocomplete="off" required aria-describedby="token-note" />
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="button primary">
          Open the console
        </button>
        <p id="token-note" class="muted small">
          The console can do what your roles allow, and no more. Your token stays in this tab's memory, and a reload
          forgets it.
        </p>
      </form>
    </main>
  );
}
