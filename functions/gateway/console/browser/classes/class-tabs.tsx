import type { View } from '../parts/view.ts';
import { type ClassRoute, hrefOf } from '../route.ts';
import { type ClassView, readableFields } from './class-view.ts';

export function ClassTabs({ view, current }: { view: ClassView; current: ClassRoute }): View {
  const { name } = view.records;
  const tasks = readableFields(view).filter(({ mode }) => mode === 'task');
  const tabs: ClassRoute[] = [
    { page: 'list', name, query: {} },
    ...tasks.map((task): ClassRoute => ({ page: 'board', name, task: task.name })),
    { page: 'activity', name },
  ];
  const currentHref = hrefOf(current.page === 'list' ? { ...current, query: {} } : current);
  return (
    <nav class="tabs" aria-label={`Pages of ${name}`}>
      {tabs.map((tab) => (
        <a key={hrefOf(tab)} href={hrefOf(tab)} aria-current={hrefOf(tab) === currentHref ? 'page' : undefined}>
          {tab.page === 'board' && <bdi>{tab.task}</bdi>}
          {tab.page === 'board' ? ' board' : tab.page === 'list' ? 'Records' : 'Activity'}
        </a>
      ))}
    </nav>
  );
}
