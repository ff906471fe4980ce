import { createReadStream } from 'node:fs';
import { mkdir, readdir, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import writeFileAtomic from 'write-file-atomic';
import { orIfAbsent } from '../../files';

export const CONSOLE_FILE = 'console.log';
export const CONSOLE_SOCKET = 'console.sock';
/** What QEMU itself prints. */
export const QEMU_LOG = 'qemu.log';
const EARLIER_FILE = 'console.earlier.log';
const KEPT_BYTES = 256 * 1024;
const KEPT_CONSOLES = 100;

async function tail(path: string): Promise<Buffer> {
  const size = (await orIfAbsent(stat(path), null))?.size ?? 0;
  return size === 0
    ? Buffer.alloc(0)
    : buffer(createReadStream(path, { start: Math.max(0, size - KEPT_BYTES), end: size - 1 }));
}

export async function readConsole(folder: string): Promise<string> {
  const parts = await Promise.all([EARLIER_FILE, CONSOLE_FILE].map((name) => tail(join(folder, name))));
  return Buffer.concat(parts).subarray(-KEPT_BYTES).toString();
}

/** Keeps a talkative guest from filling its host's disk. QEMU appends, so it carries on at the new end. */
export async function trimConsole(folder: string): Promise<void> {
  const isLong = async (file: string): Promise<boolean> =>
    ((await orIfAbsent(stat(file), null))?.size ?? 0) >= 8 * KEPT_BYTES;
  const [path, log] = [join(folder, CONSOLE_FILE), join(folder, QEMU_LOG)];
  if (await isLong(log)) await truncate(log);
  if (!(await isLong(path))) return;
  await writeFile(join(folder, EARLIER_FILE), await tail(path));
  await truncate(path);
}

/** Saves a failed VM's console, since a rollback removes the VM before anybody has had time to look at it. */
export async function keepConsole(folder: string, keptFolder: string, id: string): Promise<void> {
  await mkdir(keptFolder, { recursive: true, mode: 0o700 });
  await writeFileAtomic(join(keptFolder, id), await readConsole(folder), { mode: 0o600 });
  const kept = await Promise.all(
    (await readdir(keptFolder)).map(async (name) => ({ name, at: (await stat(join(keptFolder, name))).mtimeMs })),
  );
  for (const { name } of kept.sort((a, b) => b.at - a.at).slice(KEPT_CONSOLES))
    await rm(join(keptFolder, name), { force: true });
}
