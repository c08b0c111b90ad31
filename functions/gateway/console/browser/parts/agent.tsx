import { createContext, useContext, useRef } from 'hono/jsx/dom';
import { Clipped } from './clipped.tsx';
import type { View } from './view.ts';

const TONES = 6;

export interface Actor {
  identity: string;
  worker?: string;
}

/** The identities of a page, in the order in which they get their colours. */
export const Identities = createContext<string[]>([]);

/** All that a page has shown, in the order of their first appearance, so that colours and lanes hold still. */
export function useFirstSeenOrder(names: string[]): string[] {
  const seen = useRef<string[]>([]);
  seen.current = [...new Set([...(seen.current ?? []), ...names])];
  return seen.current;
}

export function toneOf(identities: string[], identity: string): string {
  const index = identities.indexOf(identity);
  return index < 0 ? 'tone-none' : `tone-${index % TONES}`;
}

/** The name wraps, unless there is room for one line only. */
export function Agent({ identity, worker, isClipped }: Actor & { isClipped?: boolean }): View {
  const nameStart = identity.indexOf(':') + 1;
  const show = (text: string): View => (isClipped ? <Clipped text={text} /> : <bdi>{text}</bdi>);
  return (
    <span class={`agent ${toneOf(useContext(Identities), identity)}`} title={[identity, worker].join(' ').trim()}>
      <span class="muted">{identity.slice(0, nameStart)}</span>
      <b>{show(identity.slice(nameStart))}</b>
      {worker !== undefined && <span class="worker"> {show(worker)}</span>}
    </span>
  );
}

/** A lease's owner is an identity, then perhaps a pod, then perhaps a worker. */
export function actorOf(owner: string): Actor {
  const [, identity = owner, pod, worker] = /^(.*?)(?:\/pod=([^/]*))?(?:\/worker=(.*))?$/s.exec(owner) ?? [];
  return { identity, worker: worker ?? (pod && `pod ${pod.slice(0, 8)}`) };
}
