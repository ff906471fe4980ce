import { mkdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type Stamp, stampSchema } from '@billet/contracts';
import { namesIn, writeJson } from './files';
import type { StampBook } from './hypervisor';

/** One small file for each deployment. */
export class StampFiles implements StampBook {
  private readonly folder: string;

  constructor(dataFolder: string) {
    this.folder = join(dataFolder, 'stamps');
  }

  async read(): Promise<[string, Stamp][]> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const stamps: [string, Stamp][] = [];
    for (const name of (await namesIn(this.folder)).filter((one) => one.endsWith('.json'))) {
      stamps.push([
        basename(name, '.json'),
        stampSchema.parse(JSON.parse(await readFile(join(this.folder, name), 'utf8'))),
      ]);
    }
    return stamps;
  }

  write(deployment: string, stamp: Stamp): Promise<void> {
    return writeJson(join(this.folder, `${deployment}.json`), stamp);
  }
}
