import { readFile } from 'node:fs/promises';
import { orIfAbsent } from '../files';

/** After a reboot the number may be some other program's, so the process has to have the argument. One that has ended has none. */
export async function findProcess(pid: number, argument: string): Promise<number | null> {
  const commandLine = pid > 0 ? await orIfAbsent(readFile(`/proc/${pid}/cmdline`, 'utf8'), '') : '';
  return commandLine.split('\0').includes(argument) ? pid : null;
}
