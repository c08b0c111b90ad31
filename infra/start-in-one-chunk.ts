import { relative, resolve } from 'node:path';
import type { Plugin } from 'esbuild';

const NAMESPACE = 'after-start';

/**
 * Keeps all that `entry` needs at its start in one chunk, since each further file adds half a millisecond to a cold
 * start. esbuild makes a chunk for each set of importers, so every module that is loaded later imports `entry` too.
 */
export function startInOneChunk(entry: string): Plugin {
  return {
    name: 'start-in-one-chunk',
    setup(build) {
      build.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir }) =>
        kind === 'dynamic-import'
          ? { path: relative('.', resolve(resolveDir, path)), namespace: NAMESPACE }
          : undefined,
      );
      build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ path }) => ({
        contents: `import ${JSON.stringify(resolve(entry))}; export * from ${JSON.stringify(resolve(path))};`,
        resolveDir: '.',
      }));
    },
  };
}
