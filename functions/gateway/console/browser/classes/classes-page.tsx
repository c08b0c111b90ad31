import type { Client } from '../../../../../clients/typescript/src/index.ts';
import { LoadState } from '../live/freshness.tsx';
import { polling } from '../live/sources.ts';
import { useLive } from '../live/use-live.ts';
import { PageHeading } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';
import { hrefOf } from '../route.ts';
import { AccessGrid } from './access-grid.tsx';
import { ClassFacts } from './class-facts.tsx';

export function ClassesPage({ client }: { client: Client }): View {
  const live = useLive(polling((signal) => client.classes({ signal })));
  return (
    <div class="stack">
      <PageHeading title="Classes">
        <span class="muted">Those in which you hold a role, and who may do what to each field.</span>
      </PageHeading>
      <LoadState live={live} />
      {live.value?.length === 0 && (
        <p class="card empty">You hold no role in any class. Ask a class's owner to add your identity to one.</p>
      )}
      {live.value?.map((description) => (
        <section key={description.name} class="card" aria-label={description.name}>
          <header>
            <h2 class="class-name">
              <a href={hrefOf({ page: 'list', name: description.name, query: {} })}>{description.name}</a>
            </h2>
            <ClassFacts description={description} />
          </header>
          <AccessGrid description={description} />
        </section>
      ))}
    </div>
  );
}
