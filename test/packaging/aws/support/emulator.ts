import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { AwsClient } from 'aws4fetch';
import { eventually } from '../../../support/eventually.ts';
import { dockerAnswers } from '../../../support/postgres.ts';
import { condaProgram, freePort } from '../../../support/programs.ts';

export const REGION = 'us-east-1';

/** The whole environment of any AWS tool here: it can find no real account, and no address but `endpoint`. */
export function offlineEnvironment(endpoint: string) {
  return {
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_REGION: REGION,
    AWS_ENDPOINT_URL: endpoint,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    SLS_TELEMETRY_DISABLED: '1',
    SLS_NOTIFICATIONS_MODE: 'off',
  };
}

/** A Python that has moto and cfn-lint. */
export async function installPython() {
  // Compiling every module ahead would take longer than the rest of the installation.
  const moto = await condaProgram('moto_server', ['--no-pyc', 'moto', 'cfn-lint', 'python=3.12']);
  if (!moto) throw new Error('moto and cfn-lint come from conda-forge: put micromamba on PATH.');
  return join(dirname(moto), 'python');
}

async function startLocalStack() {
  const { LocalstackContainer } = await import('@testcontainers/localstack');
  const container = await new LocalstackContainer('docker.io/localstack/localstack:4.12')
    .withEnvironment({ DISABLE_EVENTS: '1', LAMBDA_IGNORE_ARCHITECTURE: '1' })
    // It starts a container for each function.
    .withBindMounts([{ source: '/var/run/docker.sock', target: '/var/run/docker.sock' }])
    .start();
  return { url: `http://127.0.0.1:${container.getPort()}`, stop: () => container.stop() };
}

async function startMoto(python: string) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const child = spawn(python, ['-m', 'moto.server', '-H', '127.0.0.1', '-p', String(port)], {
    env: offlineEnvironment(url),
    stdio: 'ignore',
  });
  const exited = once(child, 'exit');
  const stop = () => (child.kill('SIGKILL') ? exited : undefined);
  await eventually(() => fetch(`${url}/moto-api/`), { timeout: 180_000 }).catch(async (error) => {
    await stop();
    throw error;
  });
  return { url, stop };
}

/** A STAND-IN for AWS: LocalStack where Docker answers, and otherwise moto. */
export async function startEmulator(python: string) {
  const { url, stop } = await ((await dockerAnswers()) ? startLocalStack() : startMoto(python));
  const client = new AwsClient({ accessKeyId: 'testing', secretAccessKey: 'testing', region: REGION, retries: 0 });

  async function send(service: string, path: string, init: RequestInit = {}) {
    const response = await client.fetch(url + path, { ...init, aws: { service } });
    const text = await response.text();
    if (!response.ok) throw new Error(`${service} answered ${response.status}: ${text}`);
    return text;
  }

  return {
    url,
    stop,
    /** The three styles of AWS's APIs. */
    rest: async (service: string, path: string) => JSON.parse(await send(service, path)),
    async json(service: string, target: string, input: object) {
      const headers = { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': target };
      return JSON.parse(await send(service, '/', { method: 'POST', headers, body: JSON.stringify(input) }));
    },
    query(service: string, input: Record<string, string>) {
      const headers = { 'content-type': 'application/x-www-form-urlencoded' };
      return send(service, '/', { method: 'POST', headers, body: String(new URLSearchParams(input)) });
    },
  };
}

export type Emulator = Awaited<ReturnType<typeof startEmulator>>;
