import { mkdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type Finding, messageOf, type Stamp, stampSchema } from '@billet/contracts';
import { namesIn, parseJson, unreadable, writeJson } from './files';
import type { StampStore } from './hypervisor';

/** A host's stamps, in one small file for each deployment. */
export class StampFiles implements StampStore {
  private readonly folder: string;
  /** Files that could not be read, by deployment, until they have been written again. */
  private readonly faults = new Map<string, Finding>();

  constructor(dataFolder: string) {
    this.folder = join(dataFolder, 'stamps');
  }

  async read(): Promise<[string, Stamp][]> {
    // If the folder cannot be made, each write reports that. The agent still starts, since running guests need it.
    await mkdir(this.folder, { recursive: true, mode: 0o700 }).catch(() => undefined);
    const stamps: [string, Stamp][] = [];
    for (const name of (await namesIn(this.folder)).filter((one) => one.endsWith('.json'))) {
      const [deployment, path] = [basename(name, '.json'), join(this.folder, name)];
      try {
        stamps.push([deployment, parseJson(await readFile(path, 'utf8'), stampSchema)]);
      } catch (error) {
        this.faults.set(deployment, unreadable(path, error, `The next orders from ${deployment} replace it.`));
      }
    }
    return stamps;
  }

  async write(deployment: string, stamp: Stamp): Promise<void> {
    const path = join(this.folder, `${deployment}.json`);
    try {
      await writeJson(path, stamp);
      this.faults.delete(deployment);
    } catch (error) {
      const text = `cannot write ${path}: ${messageOf(error)}. No VM of ${deployment} starts here meanwhile.`;
      this.faults.set(deployment, { check: 'disk', level: 'fail', text });
      throw error;
    }
  }

  examine(): Finding[] {
    return [...this.faults.values()];
  }
}
