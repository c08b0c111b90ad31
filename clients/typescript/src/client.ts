import { ClassClient } from './class-client.ts';
import type { CallOptions } from './options.ts';
import type { Caller, ClassDescription } from './replies.ts';
import { send } from './send.ts';
import { type ClientOptions, resolveSettings } from './settings.ts';
import type { ClassShape } from './shape.ts';

export interface Client {
  whoami(options?: CallOptions): Promise<Caller>;
  /** The classes in which the caller has a role. */
  classes(options?: CallOptions): Promise<ClassDescription[]>;
  /** The records of one class. `Shape` comes from `slateplane class types`. */
  class<Shape extends ClassShape = ClassShape>(name: string): ClassClient<Shape>;
}

export function createClient(clientOptions: ClientOptions = {}): Client {
  const settings = resolveSettings(clientOptions);
  // One for each name, so that the calls of a class are batched however they were reached.
  const classes = new Map<string, unknown>();
  return {
    whoami: (options = {}) => send(settings, { method: 'GET', path: '/v1/whoami' }, options),
    async classes(options = {}) {
      const reply = await send<{ classes: ClassDescription[] }>(
        settings,
        { method: 'GET', path: '/v1/classes' },
        options,
      );
      return reply.classes;
    },
    class<Shape extends ClassShape>(name: string) {
      if (!classes.has(name)) classes.set(name, new ClassClient(settings, name));
      return classes.get(name) as ClassClient<Shape>;
    },
  };
}
