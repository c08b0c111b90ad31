import { isAlias, isMap, isScalar, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { ONE_VALUE, type Size, type SizeCounter } from './file-size.ts';
import type { KeyPath } from './key-path.ts';
import { plainScalar } from './plain-scalar.ts';

/** A JSON value with the line that each of its parts is on. */
export interface Tree {
  value: unknown;
  line: number;
  /** Once aliases are expanded. */
  size: Size;
  children?: Map<string | number, Tree>;
}

export interface TreeSource {
  lineAt(offset: number): number;
  report(line: number, path: KeyPath, message: string): void;
  counter: SizeCounter;
  json: boolean;
  damaged: boolean;
}

const DEEPEST = 200;
const CORE_TAG = 'tag:yaml.org,2002:';

/** Gives a YAML node the meaning that it has for kubectl: scalars, aliases and merge keys. */
export function documentTree(root: ParsedNode, source: TreeSource): Tree {
  const anchors = new Map<string, Tree>();

  function convert(node: ParsedNode | null, path: KeyPath, parentLine: number): Tree {
    if (!node) return { value: null, line: parentLine, size: ONE_VALUE };
    const line = source.lineAt(node.range[0]);
    const refuse = (message: string, where = path): Tree => {
      source.report(line, where, message);
      return { value: null, line, size: ONE_VALUE };
    };
    if (path.length > DEEPEST) return refuse(`values nest more than ${DEEPEST} deep`, []);
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (target) source.counter.add(target.size, line);
      return target ? { ...target, line } : refuse(`the alias *${node.source} has no finished anchor before it`);
    }
    if (node.anchor) anchors.delete(node.anchor);

    let tree: Tree;
    if (isScalar(node)) {
      tree = { value: scalarValue(node, source.json), line, size: { values: 1, characters: node.source.length } };
      if (source.damaged && node.source.includes('\ufffd')) refuse('this text is not UTF-8: save the file as UTF-8');
    } else if (isMap(node)) {
      const children = entriesOf(node, path, line);
      tree = branch(Object.fromEntries([...children].map(([key, child]) => [key, child.value])), children, line);
    } else {
      const items = node.items.map((item, index) => convert(item, [...path, index], line));
      const values = items.map((item) => item.value);
      tree = branch(values, new Map(items.entries()), line);
    }
    source.counter.add(tree.children ? ONE_VALUE : tree.size, line);
    if (node.anchor) anchors.set(node.anchor, tree);
    return tree;
  }

  function entriesOf(node: YAMLMap.Parsed, path: KeyPath, line: number): Map<string | number, Tree> {
    const entries = new Map<string | number, Tree>();
    const written = new Map<string, number>();
    for (const pair of node.items) {
      const key = convert(pair.key, path, line);
      if (typeof key.value === 'object') {
        source.report(key.line, path, 'a key must be text: quote it, or render the template that it belongs to');
        continue;
      }
      // A key is no value.
      source.counter.add({ values: -1, characters: 0 }, key.line);
      const name = String(key.value);
      const child = { ...convert(pair.value, [...path, name], key.line), line: key.line };
      if (name === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        // As in kubectl, a merge replaces the keys written above it, and the first of several mappings wins.
        const merged = Array.isArray(child.value) ? [...(child.children?.values() ?? [])].reverse() : [child];
        for (const mapping of merged) {
          if (!mapping.children || Array.isArray(mapping.value)) {
            source.report(key.line, path, 'a merge key (<<) takes a mapping or a list of mappings');
          } else for (const [mergedName, entry] of mapping.children) entries.set(mergedName, entry);
        }
        continue;
      }
      const first = written.get(name);
      if (first) source.report(key.line, [...path, name], `duplicate key, first written on line ${first}`);
      written.set(name, first ?? key.line);
      entries.set(name, child);
    }
    return entries;
  }

  source.counter.startDocument(source.lineAt(root.range[0]));
  return convert(root, [], 1);
}

function branch(value: unknown, children: Map<string | number, Tree>, line: number): Tree {
  const size = { ...ONE_VALUE };
  for (const [key, child] of children) {
    size.values += child.size.values;
    size.characters += child.size.characters + (typeof key === 'string' ? key.length : 0);
  }
  return { value, children, line, size };
}

function scalarValue({ source, tag, type }: Scalar.Parsed, json: boolean): unknown {
  if (json) return type === 'PLAIN' ? JSON.parse(source) : source;
  if (!tag) return type === 'PLAIN' ? plainScalar(source) : source;
  if (tag === `${CORE_TAG}binary`) return Buffer.from(source, 'base64').toString();
  return ['int', 'float', 'bool', 'null'].some((name) => tag === CORE_TAG + name) ? plainScalar(source) : source;
}
