import { type Document, LineCounter, parseAllDocuments, type YAMLError } from 'yaml';
import { decodeText } from './decode-text.ts';
import { documentTree, type Tree } from './document-tree.ts';
import { explainSyntaxError } from './explain-syntax-error.ts';
import { checkSizeUnparsed, createSizeCounter, TooLarge } from './file-size.ts';
import { indentContinuations } from './indent-continuations.ts';
import { isMapping, type KeyPath } from './key-path.ts';

/** One Kubernetes object of a file. */
export interface Manifest {
  object: Record<string, unknown>;
  /** The line of this key, or of the nearest key above it that exists. */
  lineOf(path: KeyPath): number;
}

export interface ManifestError {
  line: number;
  path: KeyPath;
  message: string;
}

export interface FileContent {
  manifests: Manifest[];
  errors: ManifestError[];
}

/**
 * The objects that `kubectl apply` would find in a file of YAML or JSON, with each `List` replaced by its items. With
 * any error, the objects are good only for finding more errors.
 */
export function readManifests(bytes: Uint8Array): FileContent {
  try {
    return readAll(bytes);
  } catch (error) {
    if (!(error instanceof TooLarge)) throw error;
    return { manifests: [], errors: [{ line: error.line, path: [], message: error.message }] };
  }
}

function readAll(bytes: Uint8Array): FileContent {
  const { text, damaged } = decodeText(bytes);
  const manifests: Manifest[] = [];
  const errors: ManifestError[] = [];
  const report = (line: number, path: KeyPath, message: string) => errors.push({ line, path, message });
  if (text.includes('\0')) {
    report(1, [], 'this is not a text file in UTF-8 or UTF-16');
    return { manifests, errors };
  }

  function collect(tree: Tree, inherited: Record<string, unknown> = {}): void {
    if (!isMapping(tree.value)) {
      report(tree.line, [], 'expected an object with apiVersion and kind');
      return;
    }
    const object = 'kind' in tree.value || 'apiVersion' in tree.value ? tree.value : { ...inherited, ...tree.value };
    const items = tree.children?.get('items');
    if (typeof object.kind !== 'string' || !object.kind.endsWith('List') || !items) {
      manifests.push({ object, lineOf: (path) => lineOf(tree, path) });
    } else if (Array.isArray(items.value)) {
      // The API server leaves apiVersion and kind out of the items of a typed list.
      const itemType = object.kind === 'List' ? {} : { apiVersion: object.apiVersion, kind: object.kind.slice(0, -4) };
      for (const item of items.children?.values() ?? []) collect(item, itemType);
    } else if (items.value !== null) report(items.line, ['items'], 'must be a list');
  }

  const jsonTexts = splitJson(text);
  const counter = createSizeCounter();
  let linesBefore = 0;
  for (const part of jsonTexts ?? [text]) {
    checkSizeUnparsed(part);
    const { documents, lineCounter } = parseYaml(part);
    const lineAt = (offset: number) => linesBefore + Math.max(1, lineCounter.linePos(offset).line);
    for (const document of documents) {
      // What follows a syntax error is mostly its echo, so only the first is reported.
      const error = firstError(document);
      if (error) {
        const { offset, message } = explainSyntaxError(error, part, document.range);
        report(lineAt(offset), [], `invalid YAML: ${message}`);
      }
      if (error || !document.contents) continue;
      const tree = documentTree(document.contents, { lineAt, report, counter, damaged, json: jsonTexts !== undefined });
      if (tree.value !== null) collect(tree);
    }
    linesBefore += part.split('\n').length - 1;
  }
  return { manifests, errors };
}

function lineOf(root: Tree, path: KeyPath): number {
  let tree = root;
  for (const key of path) {
    const child = tree.children?.get(key);
    if (!child) break;
    tree = child;
  }
  return tree.line;
}

function parseYaml(text: string): { documents: Document.Parsed[]; lineCounter: LineCounter } {
  const parse = (source: string) => {
    const lineCounter = new LineCounter();
    const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false, resolveKnownTags: false } as const;
    // The parser makes an Error for each stray sign, and their stacks would take gigabytes.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      return { documents: parseAllDocuments(source, { ...options, lineCounter }), lineCounter };
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  };
  const asWritten = parse(text);
  if (!asWritten.documents.some(firstError)) return asWritten;
  const indented = parse(indentContinuations(text));
  return indented.documents.some(firstError) ? asWritten : indented;
}

function firstError(document: Document.Parsed): YAMLError | undefined {
  // kubectl needs no space before a comment that follows a quote or a bracket.
  return document.errors.find((error) => !error.message.startsWith('Comments must be separated'));
}

/** Cuts a stream of JSON objects, as `jq` prints, into one text each. Undefined if the text is anything else. */
function splitJson(text: string): string[] | undefined {
  if (!text.trimStart().startsWith('{')) return undefined;
  const parts: string[] = [];
  let [start, depth, inString] = [0, 0, false];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === '\\' ? 1 : 0;
    else if (character === '{') depth++;
    else if (character === '}' && --depth === 0) {
      parts.push(text.slice(start, index + 1));
      start = index + 1;
    }
  }
  try {
    for (const part of parts) JSON.parse(part);
  } catch {
    return undefined;
  }
  return text.slice(start).trim() === '' ? parts : undefined;
}
