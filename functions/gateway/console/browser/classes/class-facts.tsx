import type { ClassDescription } from '../../../../../clients/typescript/src/index.ts';
import { listed } from '../format.ts';
import { Fact } from '../parts/page.tsx';
import type { View } from '../parts/view.ts';

export function ClassFacts({ description }: { description: ClassDescription }): View {
  const { namespace, id_pattern, ttl, checkpoint, min_identity_strength } = description;
  return (
    <div class="facts">
      <Fact label="Namespace">{namespace}</Fact>
      {id_pattern !== undefined && (
        <Fact label="Ids">
          <code>{id_pattern}</code>
        </Fact>
      )}
      {ttl && <Fact label={ttl.on_expire === 'archive' ? 'Archived after' : 'Deleted after'}>{ttl.after}</Fact>}
      {checkpoint.required.length > 0 && <Fact label="Checkpoint from">{listed(checkpoint.required)}</Fact>}
      {min_identity_strength !== 'shared-secret' && <Fact label="Changes need">{min_identity_strength}</Fact>}
    </div>
  );
}
