import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmdirSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A file system of its own, in memory, that a test can really fill. */
export class SmallDisk {
  readonly folder: string;
  private readonly filler: string;

  constructor(mib: number) {
    this.folder = mkdtempSync(join(tmpdir(), 'billet-disk-'));
    this.filler = join(this.folder, 'filler');
    execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${mib}m`, 'billet-test', this.folder]);
  }

  /** Takes every byte that is free. */
  fill() {
    while (statfsSync(this.folder).bfree > 0) {
      try {
        appendFileSync(this.filler, Buffer.alloc(16 * 2 ** 20));
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOSPC') throw error;
      }
    }
  }

  makeRoom() {
    rmSync(this.filler);
  }

  remove() {
    // SQLite's driver keeps its file open until its statements are collected.
    execFileSync('umount', ['--lazy', this.folder]);
    rmdirSync(this.folder);
  }
}
