import { open, readdir, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Finding, messageOf } from '@billet/contracts';
import writeFileAtomic from 'write-file-atomic';
import type { z } from 'zod';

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

/** Parses and checks JSON. The error never quotes the text, which may hold a token. */
export function parseJson<T>(text: string, schema: z.ZodType<T>): T {
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    throw new Error('its contents are damaged', { cause: error });
  }
}

/**
 * A finding for `billet doctor` about a file that cannot be read. `outlook` says what follows from that, and what to
 * do.
 */
export const unreadable = (path: string, error: unknown, outlook: string): Finding => ({
  check: 'disk',
  level: 'fail',
  text: `cannot read ${path}: ${messageOf(error)}. ${outlook}`.slice(0, 2000),
});

export async function sync(path: string): Promise<void> {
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
