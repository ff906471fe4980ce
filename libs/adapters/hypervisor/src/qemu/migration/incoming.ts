import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { MigrationNames } from '@billet/host';
import { orIfAbsent, sync } from '../../files';
import { CONSOLE_FILE } from '../access/console-log';
import { OWN_AUTHORITY } from '../access/ssh-authority';
import { VARS_FILE } from '../boot/firmware';
import { SEED_FILE } from '../boot/seed';
import { ROOT_FILE } from '../guests/command-line';
import { readRecord } from '../guests/guest-record';
import { QemuProcess } from '../guests/qemu-process';
import { run } from '../host/programs';
import type { MigrationHost } from './migration-host';
import type { MessageOf } from './channel';

/** The files of a VM's folder that go along with it. No other name is taken from the source. */
export const CARRIED_FILES = [SEED_FILE, VARS_FILE, CONSOLE_FILE, `${OWN_AUTHORITY}/authority`];

const SUFFIX = '.incoming';
export const isIncoming = (name: string): boolean => name.endsWith(SUFFIX);

/**
 * What one migration makes on its target. Until the guest has run, all of it has the migration's name and not the VM's or
 * the disk's, so that no clean-up can touch anything else, and no agent takes it for a VM.
 */
export class Incoming {
  readonly folder: string;
  readonly diskPath: string;
  readonly qemu: QemuProcess;

  constructor(
    private readonly names: MigrationNames,
    private readonly host: Pick<MigrationHost, 'vmsFolder' | 'disks' | 'firewall'>,
  ) {
    this.folder = join(host.vmsFolder, names.id + SUFFIX);
    this.diskPath = join(host.disks.folder, names.id + SUFFIX);
    this.qemu = new QemuProcess(names.vm, this.folder, () => undefined);
  }

  get exists(): boolean {
    return existsSync(this.folder);
  }

  /** Makes the folder and the empty disks, in a way that survives a power cut. */
  async make({ files, sizes }: MessageOf<'offer'>, base: { path: string; format: string } | null): Promise<void> {
    const create = async (path: string, bytes: number, ...options: string[]): Promise<string> => {
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await run('qemu-img', ['create', '-q', '-f', 'qcow2', ...options, path, String(bytes)]);
      return path;
    };
    const copy = async (name: string): Promise<string> => {
      await writeFile(join(this.folder, name), files[name] ?? '', { encoding: 'base64', mode: 0o600 });
      return join(this.folder, name);
    };
    await mkdir(join(this.folder, OWN_AUTHORITY), { recursive: true, mode: 0o700 });
    const made = await Promise.allSettled([
      create(join(this.folder, ROOT_FILE), sizes.root, ...(base ? ['-F', base.format, '-b', base.path] : [])),
      ...(sizes.persistent === undefined ? [] : [create(this.diskPath, sizes.persistent)]),
      ...CARRIED_FILES.filter((name) => name in files).map(copy),
    ]);
    const paths = made.map((one) => {
      if (one.status === 'rejected') throw one.reason;
      return one.value;
    });
    await Promise.all([...new Set([...paths, ...paths.map(dirname), this.host.vmsFolder])].map(sync));
  }

  /** Gives the disk and then the folder their real names. It is safe to repeat. */
  async settle(): Promise<void> {
    const { disk, pool } = (await readRecord(this.folder)) ?? {};
    if (disk && pool === undefined) {
      await orIfAbsent(rename(this.diskPath, this.host.disks.pathOf(disk)), undefined);
      await sync(this.host.disks.folder);
    }
    await rename(this.folder, join(this.host.vmsFolder, this.names.vm));
    await sync(this.host.vmsFolder);
  }

  async remove(): Promise<void> {
    await this.qemu.find();
    await this.qemu.kill();
    await this.host.firewall.release((await readRecord(this.folder).catch(() => null))?.taps ?? []);
    for (const path of [this.diskPath, this.folder]) await orIfAbsent(rm(path, { recursive: true }), undefined);
  }
}
