import { type Child, useLayoutEffect, useState } from 'hono/jsx/dom';
import type { Client } from '../../../../clients/typescript/src/index.ts';
import { ClassPage } from './classes/class-page.tsx';
import { ClassesPage } from './classes/classes-page.tsx';
import type { View } from './parts/view.ts';
import { RecordPage } from './record/record-page.tsx';
import { hrefOf, parseRoute, type Route } from './route.ts';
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
    setSession(await openSession(token, () => signOut('The gateway no longer accepts the token. Paste another.')));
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
            <a class="crumb" href={hrefOf({ page: 'class', name: route.name, query: {} })}>
              {route.name}
            </a>
          )}
          {route.page === 'record' && (
            <span class="crumb" aria-current="page">
              {route.id}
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
      <main>{pageOf(route, session.client)}</main>
    </div>
  );
}

function pageOf(route: Route, client: Client): Child {
  if (route.page === 'classes') return <ClassesPage client={client} />;
  const records = client.class(route.name);
  if (route.page === 'class') return <ClassPage key={route.name} records={records} query={route.query} />;
  return <RecordPage key={hrefOf(route)} records={records} id={route.id} archived={route.archived} />;
}
