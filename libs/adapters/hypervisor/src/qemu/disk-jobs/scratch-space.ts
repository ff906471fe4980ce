import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type DiskRef, diskRefSchema } from '@billet/contracts';
import { namesIn, parseJson, writeJson } from '../../files';

/** Names the disk whose draft the work fills, so that the next agent can remove a draft that was left half made. */
const DRAFT_FILE = 'draft.json';

/** A folder for each piece of long work on a disk. Nothing in one is needed once the work has ended, or its agent has. */
export class ScratchSpace {
  constructor(private readonly root: string) {}

  folderOf(name: string): string {
    return join(this.root, name);
  }

  async using<T>(name: string, draft: DiskRef | null, work: (folder: string) => Promise<T>): Promise<T> {
    const folder = this.folderOf(name);
    try {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      if (draft) await writeJson(join(folder, DRAFT_FILE), draft);
      return await work(folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Removes what an earlier agent left. */
  async clear(discardDraft: (disk: DiskRef) => Promise<void>): Promise<void> {
    for (const name of await namesIn(this.root)) {
      await readFile(join(this.root, name, DRAFT_FILE), 'utf8')
        .then((text) => discardDraft(parseJson(text, diskRefSchema)))
        .catch(() => undefined);
      await rm(this.folderOf(name), { recursive: true, force: true });
    }
  }
}
