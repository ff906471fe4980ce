import { existsSync } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm, rmdir, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Location, Refused, type Reply } from '@billet/contracts';
import writeFileAtomic from 'write-file-atomic';
import type { ObjectStore } from './object-store';

/** The only folder that hosts write in. */
const INCOMING = 'incoming';

async function sync(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/** A folder that the scheduler and every host have at the same path. */
export class FolderStore implements ObjectStore {
  constructor(private readonly root: string) {}

  async list(folder: string): Promise<Map<string, number>> {
    const sizes = new Map<string, number>();
    if (!existsSync(join(this.root, folder))) return sizes;
    for (const entry of await readdir(join(this.root, folder), { withFileTypes: true })) {
      const name = join(folder, entry.name);
      if (entry.isFile()) sizes.set(name, (await stat(join(this.root, name))).size);
      // A file system's own lost+found cannot be read.
      else if (folder === '' && entry.isDirectory() && entry.name.startsWith('disk-'))
        for (const [inner, size] of await this.list(name)) sizes.set(inner, size);
    }
    return sizes;
  }

  read(name: string): Promise<string> {
    return readFile(join(this.root, name), 'utf8');
  }

  async write(name: string, text: string): Promise<void> {
    await writeFileAtomic(join(this.root, name), text);
    await sync(dirname(join(this.root, name)));
  }

  async remove(name: string): Promise<void> {
    await Promise.all([join(this.root, name), this.incoming(name)].map((path) => rm(path, { force: true })));
    await rmdir(dirname(join(this.root, name))).catch(() => undefined);
  }

  async beginUpload(name: string): Promise<Reply<'beginUpload'>> {
    await mkdir(join(this.root, INCOMING), { recursive: true });
    return { path: this.incoming(name) };
  }

  partUrl(): Promise<string> {
    return Promise.reject(new Refused('A folder takes no upload in parts.'));
  }

  async endUpload(name: string): Promise<void> {
    const path = join(this.root, name);
    if (existsSync(path)) return;
    if (!existsSync(this.incoming(name)))
      throw new Error(
        `the scheduler does not see the file that the host wrote. Both need the same shared folder at ${this.root}`,
      );
    await mkdir(dirname(path), { recursive: true });
    await rename(this.incoming(name), path);
    await Promise.all([dirname(path), this.root].map(sync));
  }

  locate(name: string): Promise<Location> {
    return Promise.resolve({ path: join(this.root, name) });
  }

  private incoming(name: string): string {
    return join(this.root, INCOMING, basename(name));
  }
}
