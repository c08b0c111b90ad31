import { open } from 'node:fs/promises';
import { megabytes, showProgress } from './terminal.ts';

/** A file, or standard input for -. It shows how much has been read. */
export async function openInput(path: string): Promise<AsyncIterable<Buffer>> {
  if (path === '-') return withProgress(process.stdin, 0);
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw new Error(`${path} cannot be read (${error.code})`);
  });
  const stats = await file.stat();
  if (stats.isDirectory()) throw new Error(`${path} is a folder`);
  return withProgress(file.createReadStream(), stats.size);
}

async function* withProgress(source: AsyncIterable<Buffer>, size: number): AsyncGenerator<Buffer, void> {
  let bytes = 0;
  try {
    for await (const chunk of source) {
      bytes += chunk.length;
      showProgress(`Read ${megabytes(bytes)}${size > 0 ? ` of ${megabytes(size)}` : ''}`);
      yield chunk;
    }
  } finally {
    showProgress('');
  }
}
