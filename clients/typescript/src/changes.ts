import { checkedName, path } from './encode.ts';
import { type Json, toJson } from './json.ts';
import type { Call } from './send.ts';

interface Arguments {
  id?: string;
  field?: string;
  role?: string;
  [argument: string]: Json | undefined;
}

/** A call that changes one record, as a batch names it. It can also travel alone, on its own route. */
export interface Change extends Arguments {
  operation: keyof typeof ROUTES;
}

const ROUTES = {
  create_record: (body: Arguments): Call => ({ method: 'POST', path: '/records', body }),
  write: ({ id = '', ...body }: Arguments): Call => ({ method: 'PATCH', path: path`/records/${id}`, body }),
  checkpoint: ({ id = '', role = '', ...body }: Arguments): Call => ({
    method: 'PUT',
    path: path`/records/${id}/checkpoints/${role}`,
    body,
  }),
  claim: taskRoute('claim'),
  release: taskRoute('release'),
  reopen: taskRoute('reopen'),
  cancel: taskRoute('cancel'),
};

function taskRoute(verb: string): (given: Arguments) => Call {
  return ({ id = '', field = '', ...body }) => ({
    method: 'POST',
    path: path`/records/${id}/tasks/${field}/${verb}`,
    body,
  });
}

/** `names` are the arguments that a route has in its path. They are refused alike in a batch and alone. */
export function changeOf(operation: Change['operation'], names: Record<string, unknown>, body: object): Change {
  const change: Change = { operation };
  for (const key of Object.keys(names)) change[key] = checkedName(names[key]);
  return Object.assign(change, toJson(body));
}

export function routeOf({ operation, ...rest }: Change): Call {
  return ROUTES[operation](rest);
}
