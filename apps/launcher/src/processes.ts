import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import { createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { Refused, sha256 } from '@billet/contracts';

/** Identifies a process. A process id can be used again, but not together with the same start time. */
export interface ProcessMark {
  readonly pid: number;
  readonly startedAt: string;
}

export function markOf(pid: number): ProcessMark | null {
  try {
    const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ');
    return fields[0] === 'Z' ? null : { pid, startedAt: fields[19] ?? '' };
  } catch {
    return null;
  }
}

export const isAlive = ({ pid, startedAt }: ProcessMark): boolean => markOf(pid)?.startedAt === startedAt;

export async function terminate(mark: ProcessMark, killAfterMs = Infinity): Promise<void> {
  if (isAlive(mark)) process.kill(mark.pid, 'SIGTERM');
  for (const killAt = Date.now() + killAfterMs; isAlive(mark); await setTimeout(20))
    if (Date.now() > killAt) process.kill(mark.pid, 'SIGKILL');
}

/** Locks a folder for this process. The kernel releases the lock when the process ends, however it ends. */
export async function holdFolder(folder: string, holder: string): Promise<() => void> {
  const lock = createServer((socket) => socket.destroy()).unref();
  lock.listen(`\0billet-${sha256(realpathSync(folder))}`);
  await once(lock, 'listening').catch(() => {
    throw new Refused(`Another ${holder} is using ${folder}.`);
  });
  return () => lock.close();
}

/** Resolves when the process is asked to end. */
export const untilSignalled = (): Promise<void> =>
  new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve());
  });
