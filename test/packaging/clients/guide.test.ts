// Runs the code of the guides to long jobs and to the clients, as it is printed there.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { transformSync } from 'esbuild';
import { describe, inject, test } from 'vitest';
import { createClient } from '../../../clients/typescript/src/index.ts';
import { loadClassFiles } from '../../../shared/classes/load-class-files.ts';
import { projectRoot } from '../../support/cluster/tools.ts';
import { blocksOf } from '../../support/documented.ts';
import { eventually } from '../../support/eventually.ts';
import { startGateway } from '../../support/gateway.ts';
import { python, runInProject } from './world.ts';

const block = (language: string) => blocksOf('contexts/jobs.md', language)[0];
const script = (text: string) => `#!/bin/sh\n${text}\n`;

/** With each program, the `model` and `mail` that the guide leaves to its reader. They note each call in a file. */
const PROGRAMS = {
  python: {
    command: [python, 'job.py'],
    files: {
      'job.py': `
from types import SimpleNamespace
def noted(name, result):
    with open("calls", "a") as calls: print(name, file=calls)
    return result
model = SimpleNamespace(split=lambda _: noted("split", ["why", "how"]), write=lambda a: noted("write", " ".join(a)))
mail = SimpleNamespace(remind=lambda _: noted("remind", None))
${block('python')}`,
    },
  },
  typescript: {
    command: [process.execPath, 'job.mjs'],
    files: {
      'job.mjs': `
import { appendFileSync } from 'node:fs';
const noted = (name, result) => appendFileSync('calls', name + '\\n') ?? result;
const model = { split: () => noted('split', ['why', 'how']), write: (answers) => noted('write', answers.join(' ')) };
const mail = { remind: () => noted('remind') };
${block('ts')}`,
    },
  },
  shell: {
    command: ['./slateplane', 'task', 'run', 'requests', 'research', '--', './job'],
    files: {
      job: script(block('sh')),
      slateplane: script(`exec "${process.execPath}" "${join(projectRoot, 'dist/cli/main.js')}" "$@"`),
      split: script(`echo split >> calls; echo '[{"text": "why"}, {"text": "how"}]'`),
      write: script(`echo write >> calls; echo $(grep -oE 'WHY|HOW')`),
      remind: script('echo remind >> calls'),
    },
  },
};

describe.concurrent("the guide's job", () => {
  for (const [language, { command, files }] of Object.entries(PROGRAMS)) {
    test(`runs in ${language}, and pays for each step once`, async ({ expect, onTestFinished }) => {
      const cwd = mkdtempSync(join(inject('project'), 'guide-'));
      for (const [name, text] of Object.entries({ ...files, 'classes.yaml': block('yaml') })) {
        writeFileSync(join(cwd, name), text, { mode: 0o755 });
      }
      const gateway = await startGateway(inject('postgresUrl'));
      onTestFinished(gateway.stop);
      await gateway.apply(...(await loadClassFiles([join(cwd, 'classes.yaml')])).classes);
      const token = await gateway.key('worker');
      const client = createClient({ url: gateway.url, token });
      const [requests, questions] = [client.class('requests'), client.class('questions')];
      await requests.create('r-1');

      const env = {
        PATH: `${cwd}:${process.env.PATH}`,
        PYTHONPATH: join(inject('project'), 'site-packages'),
        SLATEPLANE_URL: gateway.url,
        SLATEPLANE_TOKEN: token,
      };
      const worker = spawn(command[0], command.slice(1), { cwd, env, stdio: 'ignore' });
      const exited = once(worker, 'exit');
      onTestFinished(() => worker.kill() && exited);
      const fields = async () => (await requests.get('r-1')).fields;
      const patiently = { timeout: 120_000 };

      await eventually(async () => expect((await fields()).research.until).toEqual({ children: true }), patiently);
      await questions.work(
        'reply',
        (claim) => claim.step('reply', () => claim.record.fields.text.value.toUpperCase(), { into: 'answer' }),
        { fields: ['text'], drain: true },
      );
      await eventually(async () => expect((await fields()).research.until?.fields).toEqual(['feedback']), patiently);
      const ended = requests.wait('r-1', 'research');
      const editor = createClient({ url: gateway.url, token: await gateway.key('editor') });
      await editor.class('requests').write('r-1', { feedback: 'Thanks' });

      expect(await ended).toMatchObject({ state: 'done', failures: 0 });
      expect((await fields()).report.value).toBe('WHY HOW');
      expect(readFileSync(join(cwd, 'calls'), 'utf8')).toBe('split\nwrite\n');
    });
  }
});

test("the clients' guides run as they are written", async ({ expect, onTestFinished }) => {
  const classFile = join(inject('project'), 'tickets.yaml');
  writeFileSync(classFile, /<<'END'\n(.*)^END$/ms.exec(blocksOf('contexts/classes.md', 'sh')[0])[1]);
  const gateway = await startGateway(inject('postgresUrl'));
  onTestFinished(gateway.stop);
  await gateway.apply(...(await loadClassFiles([classFile])).classes);
  const token = await gateway.key('agent');
  const env = { SLATEPLANE_URL: gateway.url, SLATEPLANE_TOKEN: token };

  const { code } = transformSync(blocksOf('contexts/typescript.md', 'ts').join('\n'), { loader: 'ts' });
  await runInProject(process.execPath, ['--input-type=module', '-e', code], env);
  await runInProject(python, ['-c', blocksOf('contexts/python.md', 'python').join('\n')], env);

  const { records } = await createClient({ url: gateway.url, token }).class('tickets').list();
  expect(records.map(({ id, fields }) => [id, fields.severity.value, fields.reply.state])).toEqual([
    ['py-1', 3, 'done'],
    ['py-2', undefined, 'done'],
    ['ts-1', 3, 'done'],
    ['ts-2', undefined, 'done'],
    ['ts-2-survey', undefined, 'done'],
  ]);
});
