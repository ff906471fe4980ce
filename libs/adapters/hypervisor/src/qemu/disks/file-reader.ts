import { symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { thousands } from '@billet/contracts';
import type { Guest } from '../guests/guest';
import { qmp, QMP_SOCKET } from '../guests/qmp';
import { run, runLong } from '../host/programs';
import { DISK_NODE, openDiskIn, removeBitmaps } from './bitmaps';
import { type BlockNode, type DiskReader, type Extent, type Measure, nameOf } from './disk-store';
import {
  captureMoment,
  endCapture,
  hasRunOut,
  SCRATCH_NODE,
  WITNESS_NODE,
  NBD_SOCKET,
  prepareCapture,
} from './old-blocks';

const MIB = 2 ** 20;
/** In the reader's folder, since a socket's path may have only 107 bytes. */
const SOCKET = 'nbd.sock';
const EXPORT: BlockNode = { driver: 'nbd', export: 'disk', server: { type: 'unix', path: SOCKET } };
/** With `x-dirty-bitmap`, `qemu-img map` shows the changed blocks as those that have no data. */
const CHANGED = /"start": (\d+), "length": (\d+),.*"data": false/;

/** A tenth of the disk, or all of a small one. */
const oldBlocksMibFor = (bytes: number): number =>
  Math.ceil(Math.max(bytes / 10, Math.min(bytes, 256 * MIB)) / MIB) + 8;

/** The QEMU that has the disk open: its guest's, or one that is started for a disk that no VM has. */
type Holder =
  { readonly kind: 'guest'; readonly guest: Guest } | { readonly kind: 'daemon'; readonly end: () => Promise<void> };

/** Reads a qcow2 disk through the QEMU that has it open, which also keeps the record of its changes. */
export class FileReader implements DiskReader {
  private readonly qemuFolder: string;
  private oldBlocksMib = 0;

  private constructor(
    private readonly holder: Holder,
    private readonly folder: string,
    private readonly signal: AbortSignal,
  ) {
    this.qemuFolder = holder.kind === 'guest' ? holder.guest.folder : folder;
  }

  static async through(guest: Guest, folder: string, signal: AbortSignal): Promise<FileReader> {
    await endCapture(guest.folder, true);
    await symlink(join(guest.folder, NBD_SOCKET), join(folder, SOCKET));
    return new FileReader({ kind: 'guest', guest }, folder, signal);
  }

  static async ofClosed(node: BlockNode, folder: string, signal: AbortSignal): Promise<FileReader> {
    const stop = new AbortController();
    const args = [
      ...['--blockdev', JSON.stringify({ ...node, 'node-name': DISK_NODE })],
      ...['--nbd-server', `addr.type=unix,addr.path=${SOCKET}`],
      ...['--chardev', `socket,id=qmp,path=${QMP_SOCKET},server=on,wait=off`, '--monitor', 'chardev=qmp'],
    ];
    // SIGTERM lets it write its bitmaps back to the file.
    const running = runLong('qemu-storage-daemon', args, { cwd: folder, signal: stop.signal, endWith: 'SIGTERM' });
    const ended = running.then(() => Promise.reject(new Error('qemu-storage-daemon ended')));
    const end = (): Promise<void> => (stop.abort(), ended.catch(() => undefined));
    const answers = (): Promise<boolean> =>
      qmp(folder, 'query-version').then(
        () => true,
        () => setTimeout(10, false),
      );
    try {
      while (!(await Promise.race([ended, answers()]))) signal.throwIfAborted();
    } catch (error) {
      await end();
      throw error;
    }
    return new FileReader({ kind: 'daemon', end }, folder, signal);
  }

  async measure(parent: string | null): Promise<Measure> {
    const { bytes, allocated, bitmaps } = await openDiskIn(this.qemuFolder);
    // A bitmap that no longer records is that of a snapshot which was interrupted. A crash leaves one inconsistent.
    const bitmap = bitmaps.find(({ name, recording, inconsistent }) => name === parent && recording && !inconsistent);
    return {
      bytes,
      parent: bitmap ? parent : null,
      dataBytes: Math.min(bytes, bitmap?.count ?? allocated),
      oldBlocksMib: this.holder.kind === 'guest' ? oldBlocksMibFor(bytes) : 0,
    };
  }

  /** The new bitmap starts before the moment and the old one stops after it, so no write falls between them. */
  async capture(snapshot: string | null, { bytes, parent, oldBlocksMib }: Measure): Promise<BlockNode> {
    const { holder, qemuFolder: folder } = this;
    this.oldBlocksMib = oldBlocksMib;
    if (holder.kind === 'guest') await prepareCapture(folder, bytes, oldBlocksMib, !holder.guest.record.hardware);
    if (snapshot !== null) {
      await removeBitmaps(folder, ({ name }) => name !== parent);
      await qmp(folder, 'block-dirty-bitmap-add', { node: DISK_NODE, name: snapshot, persistent: true });
    }
    if (holder.kind === 'guest') await captureMoment(folder);
    const bitmaps = parent === null ? [] : [{ node: DISK_NODE, name: parent }];
    for (const bitmap of bitmaps) await qmp(folder, 'block-dirty-bitmap-disable', bitmap);
    const node = holder.kind === 'guest' ? SCRATCH_NODE : DISK_NODE;
    await qmp(folder, 'block-export-add', {
      type: 'nbd',
      id: 'capture',
      name: EXPORT.export,
      'node-name': node,
      bitmaps,
    });
    return EXPORT;
  }

  async changes(parent: string): Promise<Extent[]> {
    const extents: Extent[] = [];
    const onLine = (line: string): void => {
      const [, offset, length] = CHANGED.exec(line) ?? [];
      if (offset !== undefined) extents.push([Number(offset), Number(length)]);
    };
    const map = nameOf({ ...EXPORT, 'x-dirty-bitmap': `qemu:dirty-bitmap:${parent}` });
    await runLong('qemu-img', ['map', '--output=json', map], { cwd: this.folder, signal: this.signal, onLine });
    // A map that is misread would silently leave changes out, so it is checked against QEMU's own count.
    const count = (await openDiskIn(this.qemuFolder)).bitmaps.find(({ name }) => name === parent)?.count;
    if (count !== extents.reduce((sum, [, length]) => sum + length, 0))
      throw new Error("QEMU's map of the changed blocks does not match its count of them");
    return extents;
  }

  async verify(): Promise<void> {
    if (this.holder.kind !== 'guest') return;
    await qmp(this.qemuFolder, 'block-export-add', { type: 'nbd', id: WITNESS_NODE, 'node-name': WITNESS_NODE });
    const witness = nameOf({ ...EXPORT, export: WITNESS_NODE });
    await run('qemu-io', ['-r', '-c', 'read -q 0 512', witness], this.folder, this.signal).catch(() => {
      throw new Error('the blocks that the guest wrote over could not be kept');
    });
  }

  async fault(): Promise<string | null> {
    if (this.holder.kind !== 'guest') return null;
    await this.holder.guest.qemu.waitForExit(200);
    if (!this.holder.guest.running) return 'its VM stopped running';
    return (await hasRunOut(this.qemuFolder).catch(() => false))
      ? `the guest wrote over more old blocks than their ${thousands(this.oldBlocksMib)} MiB of scratch space can hold`
      : null;
  }

  async close(): Promise<void> {
    const { holder, qemuFolder: folder } = this;
    if (holder.kind === 'guest') await endCapture(folder, holder.guest.running);
    else await qmp(folder, 'nbd-server-stop').catch(() => undefined);
    await removeBitmaps(folder, ({ recording }) => !recording).catch(() => undefined);
    if (holder.kind === 'daemon') await holder.end();
  }
}
