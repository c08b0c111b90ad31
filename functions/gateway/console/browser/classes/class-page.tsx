import type { Child } from 'hono/jsx/dom';
import { hasCode } from '../../../../../clients/typescript/src/error.ts';
import type { ClassClient, ClassDescription } from '../../../../../clients/typescript/src/index.ts';
import { Activity } from '../activity/activity.tsx';
import type { BeginAct, BeginIn } from '../acts/use-acts.tsx';
import { Board } from '../board/board.tsx';
import { RecordList } from '../list/record-list.tsx';
import { LoadState } from '../live/freshness.tsx';
import { polling } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { Card, PageHeading } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { QueuePage } from '../queue/queue-page.tsx';
import { Schedules } from '../queue/schedules.tsx';
import { RecordPage } from '../record/record-page.tsx';
import { type ClassRoute, hrefOf } from '../route.ts';
import type { Session } from '../session.ts';
import { AccessGrid } from './access-grid.tsx';
import { ClassFacts } from './class-facts.tsx';
import { ClassTabs } from './class-tabs.tsx';
import { type ClassView, CurrentClass, scopeKey, taskFields } from './class-view.ts';

interface ClassPageProps {
  session: Session;
  route: ClassRoute;
  beginIn: BeginIn;
}

/** Every page of one class. It follows the class's rules, so that controls come and go with the person's roles. */
export function ClassPage({ session, route, beginIn }: ClassPageProps): View {
  const records = session.client.class(route.name);
  const rules = useLive(polling((signal) => describe(records, signal)));
  if (!rules.value) return <LoadState live={rules} />;

  const { description } = rules.value;
  const view: ClassView = { records, description, strength: session.caller.strength };
  return (
    <CurrentClass.Provider value={view}>
      <ClassBody view={view} route={route} begin={beginIn(view)} />
    </CurrentClass.Provider>
  );
}

function ClassBody({ view, route, begin }: { view: ClassView; route: ClassRoute; begin: BeginAct }): View {
  const { description } = view;
  const deleted = !description && (
    <p class="notice warn">
      This class has been deleted. Its records can be read until they expire, and cannot be changed.
    </p>
  );
  if (route.page === 'record') {
    return (
      <div class="stack">
        {deleted}
        <RecordPage key={hrefOf(route)} view={view} id={route.id} archived={route.archived} begin={begin} />
      </div>
    );
  }
  return (
    <div class="stack">
      <PageHeading title={route.name}>{description && <ClassFacts description={description} />}</PageHeading>
      {description?.description && <p class="value muted">{description.description}</p>}
      {deleted}
      <ClassTabs view={view} current={route} />
      {sectionOf(route, view, begin)}
      {route.page === 'list' && taskFields(view).length === 0 && <Schedules view={view} />}
      {route.page === 'list' && description && (
        <Card title="Access" note="Who may do what to the fields in your own scopes">
          <AccessGrid description={description} />
        </Card>
      )}
    </div>
  );
}

function sectionOf(route: Exclude<ClassRoute, { page: 'record' }>, view: ClassView, begin: BeginAct): Child {
  if (route.page === 'list') return <RecordList view={view} query={route.query} begin={begin} />;
  if (route.page === 'activity') return <Activity key={scopeKey(view)} view={view} query={route.query} />;
  const Page = route.page === 'board' ? Board : QueuePage;
  return <Page key={hrefOf(route) + scopeKey(view)} view={view} task={route.task} begin={begin} />;
}

async function describe(records: ClassClient, signal: AbortSignal): Promise<{ description?: ClassDescription }> {
  try {
    return { description: await records.describe({ signal }) };
  } catch (error) {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    // Only a deleted class has records and no description. For any other, this throws too.
    await records.list({ limit: 1, fields: [], signal });
    return {};
  }
}
