import { listed } from '../format.ts';
import { Clipped } from '../parts/clipped.tsx';
import { Card } from '../parts/page.tsx';
import { Scroller } from '../parts/scroller.tsx';
import type { View } from '../parts/view.ts';
import { StateTag } from '../record/task-state.tsx';
import { hrefOf } from '../route.ts';
import { type Graph, type GraphNode, type Place, placeNodes } from './load-graph.ts';

// The share of a column's width that a node takes. The arrows have the rest.
const NODE_WIDTH = 0.76;

export function Dependencies({ className, task, graph }: { className: string; task: string; graph: Graph }): View {
  const places = placeNodes(graph);
  const placeOf = (node: GraphNode): Place => places.get(node) ?? { column: 0, row: 0 };
  const columns = 1 + Math.max(...[...places.values()].map(({ column }) => column));
  const rows = 1 + Math.max(...[...places.values()].map(({ row }) => row));
  const nameOf = (node: GraphNode): string => (node.task === task ? node.id : `${node.task} of ${node.id}`);

  function spokenWaits(node: GraphNode): string {
    const waits = graph.edges.filter(({ to }) => to === node).map(({ from }) => nameOf(from));
    return waits.length > 0 ? `waits for ${listed(waits)}` : '';
  }
  return (
    <Card title="Dependencies" note="What the oldest blocked tasks wait for. Each waits for those to its left">
      <Scroller label="Graph">
        <div
          class="graph"
          style={{ '--columns': String(columns), '--rows': String(rows), '--node': String(NODE_WIDTH) }}
        >
          <svg viewBox={`0 0 ${columns} ${rows}`} preserveAspectRatio="none" aria-hidden="true">
            {graph.edges.map(({ from, to }) => (
              <path
                key={JSON.stringify([nameOf(from), nameOf(to)])}
                class={`state-${from.state}`}
                d={curveOf(placeOf(from), placeOf(to))}
              />
            ))}
          </svg>
          {graph.nodes.map((node) => (
            <a
              key={JSON.stringify([node.id, node.task])}
              class="node"
              href={hrefOf({ page: 'record', name: className, id: node.id })}
              style={{ gridColumn: String(placeOf(node).column + 1), gridRow: String(placeOf(node).row + 1) }}
            >
              <Clipped text={nameOf(node)} />
              <span>
                <StateTag state={node.state} />
                {node.undrawn > 0 && <span class="muted small"> by {node.undrawn} more</span>}
              </span>
              <span class="spoken">{spokenWaits(node)}</span>
            </a>
          ))}
        </div>
      </Scroller>
    </Card>
  );
}

/** In units of one column and one row. */
function curveOf(from: Place, to: Place): string {
  const [x1, y1, x2, y2] = [from.column + NODE_WIDTH, from.row + 0.5, to.column, to.row + 0.5];
  const half = (1 - NODE_WIDTH) / 2;
  if (to.column - from.column <= 1) return `M${x1} ${y1} C${x1 + half} ${y1} ${x2 - half} ${y2} ${x2} ${y2}`;
  // Past other columns it keeps to the gap between two rows, where it cannot seem to touch a node.
  const gap = from.row + 1;
  const leave = `M${x1} ${y1} C${x1 + half} ${y1} ${x1 + half} ${gap} ${x1 + 2 * half} ${gap}`;
  return `${leave} H${x2 - 2 * half} C${x2 - half} ${gap} ${x2 - half} ${y2} ${x2} ${y2}`;
}
