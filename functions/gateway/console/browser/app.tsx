import { useLayoutEffect, useState } from 'hono/jsx/dom';
import { type BeginIn, useActs } from './acts/use-acts.tsx';
import { ClassPage } from './classes/class-page.tsx';
import { ClassesPage } from './classes/classes-page.tsx';
import { InboxPage } from './inbox/inbox-page.tsx';
import { Clipped } from './parts/clipped.tsx';
import type { View } from './parts/view.ts';
import { hrefOf, parseRoute, type Route } from './route.ts';
import { CurrentSession, openSession, type Session } from './session.ts';
import { SignIn } from './sign-in.tsx';

export function App(): View {
  const [session, setSession] = useState<Session | undefined>(undefined);
  const [farewell, setFarewell] = useState('');
  const [route, setRoute] = useState(parseRoute(location.hash));

  const acts = useActs(session);

  function signOut(): void {
    acts.forget();
    setFarewell('');
    setSession(undefined);
  }
  function askForAnother(): void {
    setFarewell(
      'The gateway no longer accepts the token: it has expired, or was revoked. Paste another to go on where you were.',
    );
    setSession(undefined);
  }
  useLayoutEffect(() => {
    addEventListener('hashchange', () => setRoute(parseRoute(location.hash)));
    // Or Back would bring the page out of the browser's cache, still signed in.
    addEventListener('pagehide', signOut);
  }, []);

  return (
    <div>
      {session ? (
        <Pages session={session} route={route} beginIn={acts.beginIn} onSignOut={signOut} />
      ) : (
        <SignIn farewell={farewell} onToken={async (token) => setSession(await openSession(token, askForAnother))} />
      )}
      {acts.dialog}
    </div>
  );
}

interface PagesProps {
  session: Session;
  route: Route;
  beginIn: BeginIn;
  onSignOut(): void;
}

function Pages({ session, route, beginIn, onSignOut }: PagesProps): View {
  return (
    <div>
      <header class="top-bar">
        <nav aria-label="Breadcrumb">
          <a class="brand" href="#/">
            <img src="console/icon.svg" alt="" width="26" height="26" />
            slateplane
          </a>
          {route.page === 'classes' && (
            <span class="crumb" aria-current="page">
              Classes
            </span>
          )}
          {'name' in route && (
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
          <button type="button" class="button" onClick={onSignOut}>
            Sign out
          </button>
        </div>
      </header>
      <main>
        <CurrentSession.Provider value={session}>
          {route.page === 'inbox' ? (
            <InboxPage session={session} beginIn={beginIn} />
          ) : route.page === 'classes' ? (
            <ClassesPage client={session.client} />
          ) : (
            <ClassPage key={route.name} session={session} route={route} beginIn={beginIn} />
          )}
        </CurrentSession.Provider>
      </main>
    </div>
  );
}
