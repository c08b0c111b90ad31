import { join } from 'node:path';
import { build } from 'esbuild';

export interface ConsoleAssets {
  script: string;
  styles: string;
  icon: string;
}

/**
 * Bundles the browser's code. This runs only when the gateway runs from source: in a bundle,
 * infra/embed-console.ts replaces this module with one that returns the result.
 */
export async function loadAssets(): Promise<ConsoleAssets> {
  const [script, styles, icon] = await Promise.all([
    bundle('main.tsx'),
    bundle('styles/index.css'),
    bundle('icon.svg'),
  ]);
  return { script, styles, icon };
}

async function bundle(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [join(import.meta.dirname, 'browser', entry)],
    bundle: true,
    minify: true,
    write: false,
    format: 'esm',
    target: ['chrome123', 'firefox125', 'safari17.5'],
    loader: { '.svg': 'copy' },
    outdir: 'unwritten',
  });
  return outputFiles.map((file) => file.text).join('');
}
