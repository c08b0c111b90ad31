import { quote, Refusal } from '../records/refusal.ts';

/** An outside API that the gateway calls for the holders of tasks, as the operator has declared it. */
export interface Upstream {
  name: string;
  url: URL;
  headers: AddedHeader[];
  /** The caller's headers that go out beside the usual ones, in lower case. */
  passHeaders: string[];
  /** Each is `NAMESPACE/NAME` or `NAMESPACE/*`. */
  classes: string[];
  allow: AllowedCall[];
  /** A body must pass all of them. */
  bodyChecks: BodyCheck[];
  /** Without it, each call costs 1. */
  usage?: Usage;
  /** With it, the upstream takes webhooks, and no task's calls. It gives the current key. */
  signingKey?(): Promise<Buffer>;
  /** Where the links in its webhooks lead. */
  consoleUrl?: string;
}

export type AddedHeader =
  | { name: string; value: string }
  /** `secret` gives the current one, which follows `prefix` in the header. */
  | { name: string; prefix: string; secret(): Promise<string> };

export interface AllowedCall {
  method: string;
  /** It may end in `*`. */
  path: string;
}

/** Throws a Refusal for a body that does not pass. */
export type BodyCheck = (body: unknown) => void;

export interface Usage {
  /** The keys of each JSON pointer. */
  pointers: string[][];
  reserve: number;
}

export type Upstreams = ReadonlyMap<string, Upstream>;

export function checkServesClass(upstream: Upstream, { namespace, name }: { namespace: string; name: string }): void {
  if (upstream.classes.includes(`${namespace}/${name}`) || upstream.classes.includes(`${namespace}/*`)) return;
  const problem = `The upstream ${quote(upstream.name)} is not for the class ${quote(`${namespace}/${name}`)}.`;
  throw new Refusal('FORBIDDEN', `${problem} Ask the operator to add it to "classes".`);
}

/** What a call holds of its budget while it is under way. */
export function reserveOf({ usage }: Upstream): number {
  return usage?.reserve ?? 1;
}
