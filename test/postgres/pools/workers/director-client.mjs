import { request } from 'node:http';
import { json } from 'node:stream/consumers';

/** Takes a job's steps from the director, until one of `actions` throws or the step is to return. */
export async function obey(director, job, actions) {
  for (let result; ; ) {
    const step = await new Promise((resolve, reject) => {
      const asking = request(director, { method: 'POST', agent: false }, (reply) => resolve(json(reply)));
      asking.on('error', reject).end(JSON.stringify({ ...job, result }));
    });
    if (step.do === 'return') return step.value;
    result = await actions[step.do](step);
    if (step.do === 'await_loss') return;
  }
}
