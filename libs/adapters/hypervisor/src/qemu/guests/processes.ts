import { readFile } from 'node:fs/promises';
import { orIfAbsent } from '../../files';

const argumentsOf = async (pid: number): Promise<string[]> =>
  pid > 0 ? (await orIfAbsent(readFile(`/proc/${pid}/cmdline`, 'utf8'), '')).split('\0') : [];

/**
 * The pid, if that process is alive and has the argument. The argument is checked because a pid may be reused after a
 * reboot.
 */
export const findProcess = async (pid: number, argument: string): Promise<number | null> =>
  (await argumentsOf(pid)).includes(argument) ? pid : null;

export const hasArgumentWith = async (pid: number, text: string): Promise<boolean> =>
  (await argumentsOf(pid)).some((argument) => argument.includes(text));
