import { createLogger, type Logger } from '../../shared/log.ts';

const FLUSH_AFTER_MS = 20;

/** A logger that writes many lines at a time: a system call for each request would be a tenth of its cost. */
export function createBufferedLogger(): Logger {
  let pending = '';
  function flush(): void {
    if (pending) process.stderr.write(pending);
    pending = '';
  }
  process.once('exit', flush);
  // A log reader that has gone away is no reason to stop serving.
  process.stderr.on('error', () => {});
  return createLogger({
    write(line) {
      if (!pending) setTimeout(flush, FLUSH_AFTER_MS);
      pending += line;
    },
  });
}
