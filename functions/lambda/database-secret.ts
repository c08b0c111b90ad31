import { AwsClient } from 'aws4fetch';
import { messageOf } from '../../shared/message-of.ts';
import { type DatabaseLogin, loginInJson } from '../../shared/store/login.ts';

/** It is read while a connection opens, which has three seconds in all. */
const LONGEST_READ_MS = 2000;

/** Where AWS's own SDKs would send the call. */
export function secretsManagerUrl(region: string, environment: NodeJS.ProcessEnv): string {
  const domain = region.startsWith('cn-') ? 'amazonaws.com.cn' : 'amazonaws.com';
  const configured = environment.AWS_ENDPOINT_URL_SECRETS_MANAGER || environment.AWS_ENDPOINT_URL;
  return configured || `https://secretsmanager.${region}.${domain}/`;
}

/** The secret's current version, read with the function's role. The SDK would take longer to load than the gateway. */
export async function readDatabaseSecret(arn: string): Promise<DatabaseLogin> {
  const region = /^arn:[\w-]+:secretsmanager:([\w-]+):/.exec(arn)?.[1];
  if (!region) throw new Error('SLATEPLANE_DB_SECRET_ARN must be the ARN of a secret in Secrets Manager.');
  const { AWS_ACCESS_KEY_ID: accessKeyId = '', AWS_SECRET_ACCESS_KEY: secretAccessKey = '' } = process.env;
  const credentials = { accessKeyId, secretAccessKey, sessionToken: process.env.AWS_SESSION_TOKEN };
  const client = new AwsClient({ ...credentials, service: 'secretsmanager', region, retries: 2 });
  let response: Response;
  let text: string;
  try {
    response = await client.fetch(secretsManagerUrl(region, process.env), {
      method: 'POST',
      headers: { 'content-type': 'application/x-amz-json-1.1', 'x-amz-target': 'secretsmanager.GetSecretValue' },
      body: JSON.stringify({ SecretId: arn }),
      signal: AbortSignal.timeout(LONGEST_READ_MS),
    });
    text = await response.text();
  } catch (error) {
    const advice = "The function's subnets need a VPC endpoint for it, or a NAT gateway.";
    throw new Error(`Secrets Manager did not answer (${messageOf(error)}). ${advice}`);
  }
  if (!response.ok) throw new Error(`Secrets Manager answered ${response.status} for ${arn}: ${text.slice(0, 500)}`);
  return loginIn(text, arn);
}

function loginIn(answer: string, arn: string): DatabaseLogin {
  try {
    const login = loginInJson(JSON.parse(answer).SecretString);
    if (login) return login;
  } catch {
    // The parser's message would quote the secret.
  }
  throw new Error(`The secret ${arn} must be JSON with the strings "username" and "password".`);
}
