import { build } from 'esbuild';
import { expect, test } from 'vitest';

test('the gateway starts without the libraries of MCP, OpenAPI, upstreams and traces', async () => {
  const entry = 'functions/gateway/lambda.ts';
  const { metafile } = await build({
    entryPoints: [entry],
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
    write: false,
  });
  function reached(kinds) {
    const paths = new Set([entry]);
    for (const path of paths) {
      for (const each of metafile.inputs[path]?.imports ?? []) if (kinds.includes(each.kind)) paths.add(each.path);
    }
    return [...paths]
      .filter((path) =>
        /^@modelcontextprotocol|^@opentelemetry\/api|^@valibot|^ajv$|^yaml|^eventsource|^@streamparser/.test(path),
      )
      .sort();
  }
  expect(reached(['import-statement'])).toEqual([]);
  expect(reached(['import-statement', 'dynamic-import'])).toEqual([
    '@modelcontextprotocol/server',
    '@opentelemetry/api',
    '@streamparser/json',
    '@valibot/to-json-schema',
    'ajv',
    'eventsource-parser',
    'yaml',
  ]);
});
