import { hrefOf } from '../route.ts';
import type { View } from './view.ts';

export function RecordLink({ className, id }: { className: string; id: string }): View {
  return (
    <a href={hrefOf({ page: 'record', name: className, id })} dir="auto">
      {id}
    </a>
  );
}
