import { open, readdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';

/** Turns "there is no such thing" into a value, and leaves every other error an error. */
export async function orIfAbsent<T, Fallback>(work: Promise<T>, fallback: Fallback): Promise<T | Fallback> {
  try {
    return await work;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return fallback;
    throw error;
  }
}

export const namesIn = (folder: string): Promise<string[]> => orIfAbsent(readdir(folder), []);

async function sync(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

/** Gives a finished file its real name, in a way that survives a power cut. */
export async function commitFile(draft: string, path: string): Promise<void> {
  await sync(draft);
  await rename(draft, path);
  await sync(dirname(path));
}

export async function writeJson(path: string, value: unknown): Promise<void> {
  await writeFileAtomic(path, `${JSON.stringify(value)}\n`, { mode: 0o600 });
  await sync(dirname(path));
}
