import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { MigrationNames } from '@billet/host';
import { z } from 'zod';
import { namesIn, sync } from '../../files';

const phaseSchema = z.enum(['sending', 'handed-over', 'stayed', 'waiting', 'ran', 'never']);
type RecordedPhase = z.infer<typeof phaseSchema>;

/**
 * One host's record of a migration: a file named ID+VM+DEPLOYMENT+PHASE. All that matters is in the name, so that a step
 * is one rename, which a full disk allows and a power cut cannot tear.
 */
export class MigrationRecord {
  private constructor(
    private readonly folder: string,
    readonly names: MigrationNames,
    public phase: RecordedPhase,
  ) {}

  static async begin(
    folder: string,
    { id, vm, deployment }: MigrationNames,
    phase: 'sending' | 'waiting',
  ): Promise<MigrationRecord> {
    const record = new MigrationRecord(folder, { id, vm, deployment }, phase);
    if (await mkdir(folder, { recursive: true, mode: 0o700 })) await sync(dirname(folder));
    await writeFile(record.pathOf(phase), '', { mode: 0o600 });
    await sync(folder);
    return record;
  }

  static async allIn(folder: string): Promise<MigrationRecord[]> {
    return (await namesIn(folder)).flatMap((name) => {
      const [id = '', vm = '', deployment = '', last] = name.split('+');
      const phase = phaseSchema.safeParse(last).data;
      return phase ? new MigrationRecord(folder, { id, vm, deployment }, phase) : [];
    });
  }

  async mark(phase: RecordedPhase): Promise<void> {
    await rename(this.pathOf(this.phase), this.pathOf(phase));
    this.phase = phase;
    await sync(this.folder);
  }

  /** The pause is the file's contents. It is only for the log, so it may be lost. */
  keepPause(pauseMs: number): Promise<void> {
    return writeFile(this.pathOf(this.phase), String(pauseMs)).catch(() => undefined);
  }

  async pauseMs(): Promise<number> {
    return Number(await readFile(this.pathOf(this.phase), 'utf8').catch(() => '')) || 0;
  }

  remove(): Promise<void> {
    return rm(this.pathOf(this.phase), { force: true });
  }

  private pathOf(phase: RecordedPhase): string {
    const { id, vm, deployment } = this.names;
    return join(this.folder, [id, vm, deployment, phase].join('+'));
  }
}
