const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Scalars only, so that no object (a Secret, a driver error with its parameters) is logged whole by accident. */
export type LogFields = Record<string, string | number | boolean | null | undefined>;

type LogMethod = (message: string, fields?: LogFields) => void;
export type Logger = Record<Exclude<LogLevel, 'silent'>, LogMethod> & { child(fields: LogFields): Logger };

export interface LoggerOptions {
  level?: LogLevel;
  write?: (line: string) => void;
  fields?: LogFields;
}

/** One JSON object a line, on stderr unless told otherwise. */
export function createLogger(options: LoggerOptions = {}): Logger {
  const { level = levelFromEnvironment(), write = (line) => void process.stderr.write(line), fields: bound } = options;
  const at = (own: LogLevel): LogMethod =>
    LOG_LEVELS.indexOf(own) < LOG_LEVELS.indexOf(level)
      ? () => {}
      : (message, fields) =>
          write(`${JSON.stringify({ time: timestamp(), level: own, message, ...bound, ...fields })}\n`);
  return {
    debug: at('debug'),
    info: at('info'),
    warn: at('warn'),
    error: at('error'),
    child: (fields) => createLogger({ level, write, fields: { ...bound, ...fields } }),
  };
}

let lastTimestamp = { at: 0, text: '' };

/** A busy gateway logs several lines in a millisecond. */
function timestamp(): string {
  const at = Date.now();
  if (at !== lastTimestamp.at) lastTimestamp = { at, text: new Date(at).toISOString() };
  return lastTimestamp.text;
}

function levelFromEnvironment(): LogLevel {
  const wanted = process.env.SLATEPLANE_LOG_LEVEL || 'info';
  const level = LOG_LEVELS.find((known) => known === wanted);
  if (!level) throw new Error(`SLATEPLANE_LOG_LEVEL is "${wanted}"; use one of ${LOG_LEVELS.join(', ')}.`);
  return level;
}
