import { destination, type Logger, pino } from 'pino';

/** While the log cannot be written, this much is kept in memory, and the rest is dropped. */
const BACKLOG_BYTES = 2 ** 20;

/** JSON lines, to a file or else to standard error. A full disk does not end the service: the lines wait for room. */
export function createLog(file?: string, level = 'info'): Logger {
  const sink = destination({ dest: file ?? 2, sync: true, mode: 0o600, maxLength: BACKLOG_BYTES });
  sink.on('error', () => undefined);
  // The log retries its backlog only on a write, so a dropped line triggers an empty one.
  sink.on('drop', (line: string) => line !== '' && sink.write(''));
  return pino(
    { level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    sink,
  );
}
