import type { View } from '../parts/view.ts';
import { type ClassRoute, hrefOf } from '../route.ts';
import { type ClassView, taskFields } from './class-view.ts';

export function ClassTabs({ view, current }: { view: ClassView; current: ClassRoute }): View {
  const { name } = view.records;
  const tabs: ClassRoute[] = [
    { page: 'list', name, query: {} },
    ...taskFields(view).flatMap(({ name: task }): ClassRoute[] => [
      { page: 'board', name, task },
      { page: 'queue', name, task },
    ]),
    { page: 'activity', name, query: {} },
  ];
  const currentHref = hrefOf('query' in current ? { ...current, query: {} } : current);
  return (
    <nav class="tabs" aria-label={`Pages of ${name}`}>
      {tabs.map((tab) => (
        <a key={hrefOf(tab)} href={hrefOf(tab)} aria-current={hrefOf(tab) === currentHref ? 'page' : undefined}>
          {'task' in tab && <bdi>{tab.task}</bdi>}
          {'task' in tab ? ` ${tab.page}` : tab.page === 'list' ? 'Records' : 'Activity'}
        </a>
      ))}
    </nav>
  );
}
