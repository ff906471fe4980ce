import { existsSync } from 'node:fs';
import { chmod, chown, lstat, mkdir, open, rm, stat, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { qmp } from '../guests/qmp';
import { run } from '../host/programs';
import { DISK_NODE } from './bitmaps';

/*
 * Keeps a running guest's disk readable as it was at one moment. Before the guest writes over a block, a filter in its
 * QEMU copies the old one to a scratch file. If that fails, the moment is lost, and the guest's write goes on.
 *
 *   guest ──▶ before-write ──▶ persistent
 *               ▲      │          ▲ backing file
 *           witness    └──▶ old-blocks ◀── NBD
 *
 * The moment is read from `old-blocks`. `witness` is QEMU's own view of it, which fails once the moment is lost. Nothing
 * is copied from that one, since in QEMU 7.2 it shows blocks that the guest has since discarded as zeros.
 */

/** In the VM's folder. It is there for as long as the filter may be. */
const FOLDER = 'capture';
const SCRATCH_FILE = `${FOLDER}/old-blocks.qcow2`;
export const NBD_SOCKET = `${FOLDER}/nbd.sock`;
export const WITNESS_NODE = 'witness';
const FILTER_NODE = 'before-write';
export const SCRATCH_NODE = 'old-blocks';
const MIB = 2 ** 20;

const devicesSchema = z.array(
  z.object({ qdev: z.string().optional(), inserted: z.object({ 'node-name': z.string() }).optional() }),
);

/** Has the guest's device use another node. Nothing happens unless it uses `from`. */
async function switchDevice(folder: string, from: string, to: string): Promise<void> {
  const device = devicesSchema
    .parse(await qmp(folder, 'query-block'))
    .find(({ inserted }) => inserted?.['node-name'] === from);
  if (device) await qmp(folder, 'qom-set', { path: device.qdev, property: 'drive', value: to });
  else if (from === DISK_NODE) throw new Error("the guest's disk is in use by other work");
}

/** Runs the work with the path by which QEMU reaches its folder. One that 0.2.0 started has left it, and runs as the agent's user. */
async function inFolder<T>(folder: string, hasLeft: boolean, work: (prefix: string) => Promise<T>): Promise<T> {
  const handle = await open(folder, 'r');
  return work(hasLeft ? `/proc/${process.pid}/fd/${handle.fd}/` : '').finally(() => handle.close());
}

/** Makes the scratch file, and starts QEMU's NBD server. QEMU's user can write in the folder only until then. */
export async function prepareCapture(
  folder: string,
  bytes: number,
  scratchMib: number,
  hasLeft: boolean,
): Promise<void> {
  const { uid, gid } = await stat(folder);
  const [own, scratch] = [join(folder, FOLDER), join(folder, SCRATCH_FILE)];
  await mkdir(own, { mode: 0o700 });
  await run('qemu-img', ['create', '-q', '-f', 'qcow2', scratch, String(bytes)]);
  await truncate(scratch, scratchMib * MIB);
  for (const path of [scratch, own]) await chown(path, uid, gid);
  await chmod(scratch, 0o660);
  await inFolder(folder, hasLeft, async (prefix) => {
    await chmod(own, 0o1730);
    await qmp(folder, 'nbd-server-start', { addr: { type: 'unix', data: { path: prefix + NBD_SOCKET } } }).finally(() =>
      chmod(own, 0o710),
    );
    if (!(await lstat(join(folder, NBD_SOCKET))).isSocket()) throw new Error('QEMU did not make its NBD socket');
    // The raw layer has a fixed size, so the scratch space has a limit even if the agent dies.
    const file = { driver: 'raw', size: scratchMib * MIB, file: { driver: 'file', filename: prefix + SCRATCH_FILE } };
    await qmp(folder, 'blockdev-add', { driver: 'qcow2', 'node-name': SCRATCH_NODE, file, backing: DISK_NODE });
  });
}

export async function captureMoment(folder: string): Promise<void> {
  await qmp(folder, 'blockdev-add', {
    driver: 'copy-before-write',
    'node-name': FILTER_NODE,
    file: DISK_NODE,
    target: SCRATCH_NODE,
    'on-cbw-error': 'break-snapshot',
    discard: 'unmap',
  });
  await switchDevice(folder, DISK_NODE, FILTER_NODE);
  await qmp(folder, 'blockdev-add', { driver: 'snapshot-access', 'node-name': WITNESS_NODE, file: FILTER_NODE });
}

/** Whether old blocks have filled their scratch space. The filter copies up to a MiB at once, and qcow2 has tables too. */
export async function hasRunOut(folder: string): Promise<boolean> {
  const { size, blocks } = await stat(join(folder, SCRATCH_FILE));
  return blocks * 512 > size * 0.9 - 2 * MIB;
}

/** Takes the filter out again, from any stage. It is safe to repeat. */
export async function endCapture(folder: string, running: boolean): Promise<void> {
  if (!existsSync(join(folder, FOLDER))) return;
  const attempt = (command: string, args?: object): Promise<unknown> =>
    qmp(folder, command, args).catch(() => undefined);
  if (running) {
    await attempt('nbd-server-stop');
    await attempt('blockdev-del', { 'node-name': WITNESS_NODE });
    await switchDevice(folder, FILTER_NODE, DISK_NODE);
    for (const node of [FILTER_NODE, SCRATCH_NODE]) await attempt('blockdev-del', { 'node-name': node });
  }
  await rm(join(folder, FOLDER), { recursive: true, force: true });
}
