import { useLayoutEffect, useState } from 'hono/jsx/dom';
import { ClassPage } from './classes/class-page.tsx';
import { ClassesPage } from './classes/classes-page.tsx';
import { Clipped } from './parts/clipped.tsx';
import type { View } from './parts/view.ts';
import { hrefOf, parseRoute } from './route.ts';
import { openSession, type Session } from './session.ts';
import { SignIn } from './sign-in.tsx';

export function App(): View {
  const [session, setSession] = useState<Session | undefined>(undefined);
  const [farewell, setFarewell] = useState('');
  const [route, setRoute] = useState(parseRoute(location.hash));

  function signOut(reason: string): void {
    setFarewell(reason);
    setSession(undefined);
  }
  async function signIn(token: string): Promise<void> {
    setSession(
      await openSession(token, () =>
        signOut(
          'The gateway no longer accepts the token: it has expired, or was revoked. Paste another to go on where you were.',
        ),
      ),
    );
  }
  useLayoutEffect(() => {
    addEventListener('hashchange', () => setRoute(parseRoute(location.hash)));
    // Or Back would bring the page out of the browser's cache, still signed in.
    addEventListener('pagehide', () => signOut(''));
  }, []);

  if (!session) return <SignIn farewell={farewell} onToken={signIn} />;
  return (
    <div>
      <header class="top-bar">
        <nav aria-label="Breadcrumb">
          <a class="brand" href="#/">
            <img src="console/icon.svg" alt="" width="26" height="26" />
            slateplane
          </a>
          {route.page !== 'classes' && (
            <a class="crumb" href={hrefOf({ page: 'list', name: route.name, query: {} })}>
              <Clipped text={route.name} />
            </a>
          )}
          {route.page === 'record' && (
            <span class="crumb" aria-current="page">
              <Clipped text={route.id} />
            </span>
          )}
        </nav>
        <div class="caller">
          <bdi>{session.caller.identity}</bdi>
          <span class="tag">{session.caller.strength}</span>
          <button type="button" class="button" onClick={() => signOut('')}>
            Sign out
          </button>
        </div>
      </header>
      <main>
        {route.page === 'classes' ? (
          <ClassesPage client={session.client} />
        ) : (
          <ClassPage key={route.name} session={session} route={route} />
        )}
      </main>
    </div>
  );
}
