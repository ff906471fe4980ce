import type { CopyProgress } from '@billet/contracts';
import { z } from 'zod';
import { statusIn } from '../guests/qmp';
import { ANNOUNCEMENTS } from '../network/taps';
import { STALL_MS } from './channel';
import { removeKey, TLS_OBJECT } from './keys';
import { Monitor } from './monitor';

/* What a migration does to the source's QEMU: mirror its disks, send its memory, and undo both. */

export const DRIVES = ['root', 'persistent'] as const;
export type Drive = (typeof DRIVES)[number];

const farNode = (drive: Drive): string => `far-${drive}`;

/** QEMU's default limit is 128 MiB a second. */
const FULL_SPEED = 2 ** 40;
const CRAWL = 4096;
/** The guest stands still while QEMU connects to the target's disks, and `yank` cannot cut that short. */
const CONNECT_SECONDS = 3;

const jobsSchema = z.array(
  z.object({
    device: z.string(),
    status: z.string(),
    ready: z.boolean(),
    offset: z.number(),
    len: z.number(),
    error: z.string().optional(),
  }),
);
const memorySchema = z.object({
  status: z.string().default('none'),
  'error-desc': z.string().optional(),
  ram: z.object({ transferred: z.number(), remaining: z.number() }).optional(),
});
const nodesSchema = z.array(
  z.object({
    'node-name': z.string(),
    backing_file_depth: z.number(),
    image: z.object({ 'virtual-size': z.number(), 'actual-size': z.number().default(0) }),
  }),
);

export const jobsOf = async (monitor: Monitor): Promise<z.infer<typeof jobsSchema>> =>
  jobsSchema.parse(await monitor.run('query-block-jobs'));

export const memoryOf = async (monitor: Monitor): Promise<z.infer<typeof memorySchema>> =>
  memorySchema.parse(await monitor.run('query-migrate'));

const statusOf = async (monitor: Monitor): Promise<string> => statusIn(await monitor.run('query-status'));

export interface DriveFacts {
  readonly drive: Drive;
  readonly bytes: number;
  readonly allocated: number;
  readonly hasBase: boolean;
}

/** Reads QEMU's answer to `query-named-block-nodes`. */
export const drivesIn = (nodes: unknown): DriveFacts[] =>
  nodesSchema
    .parse(nodes)
    .flatMap(({ 'node-name': name, backing_file_depth: depth, image }) =>
      DRIVES.filter((drive) => drive === name).map((drive) => ({
        drive,
        bytes: image['virtual-size'],
        allocated: image['actual-size'],
        hasBase: depth > 0,
      })),
    );

/** `write-blocking` holds each of the guest's writes until the target has it, so that a busy disk's copy still ends. */
export async function mirror(
  monitor: Monitor,
  drive: Drive,
  host: string,
  port: number,
  sync: 'top' | 'full',
): Promise<void> {
  const server = { type: 'inet', host, port: String(port) };
  await monitor.run('blockdev-add', {
    driver: 'nbd',
    'node-name': farNode(drive),
    export: drive,
    'tls-creds': TLS_OBJECT,
    server,
    discard: 'unmap',
    'open-timeout': CONNECT_SECONDS,
  });
  await monitor.run('blockdev-mirror', {
    'job-id': drive,
    device: drive,
    target: farNode(drive),
    sync,
    'copy-mode': 'write-blocking',
    'auto-dismiss': false,
  });
}

/** QEMU's limit covers only the memory that is left, so the rest of `max_pause` is kept for the disks and the records. */
export async function sendMemory(monitor: Monitor, host: string, port: number, maxPauseMs: number): Promise<void> {
  // The bitmaps go along, so that the disk's next snapshot can still leave out what has not changed.
  const capabilities = ['pause-before-switchover', 'auto-converge', 'events', 'dirty-bitmaps'].map((capability) => ({
    capability,
    state: true,
  }));
  await monitor.run('migrate-set-capabilities', { capabilities });
  await monitor.run('migrate-set-parameters', { 'tls-creds': TLS_OBJECT, 'downtime-limit': Math.ceil(maxPauseMs / 3) });
  await setSpeed(monitor, 'full');
  await monitor.run('migrate', { uri: `tcp:${host}:${port}` });
}

export const setSpeed = (monitor: Monitor, speed: 'full' | 'crawl'): Promise<unknown> =>
  monitor.run('migrate-set-parameters', { 'max-bandwidth': speed === 'full' ? FULL_SPEED : CRAWL });

/** Turns QEMU's counters into a rate, and notices when they stand still. */
export class ProgressMeter {
  progress: CopyProgress = { copiedBytes: 0, totalBytes: 0, bytesPerSecond: 0 };
  movedAt = Date.now();
  private sample = { at: Date.now(), copiedBytes: 0 };

  /** Returns whether a new rate has been worked out, which is about once a second. */
  take(copiedBytes: number, leftBytes: number): boolean {
    const now = Date.now();
    const due = now - this.sample.at >= 1000;
    const bytesPerSecond = due
      ? Math.round((Math.max(0, copiedBytes - this.sample.copiedBytes) * 1000) / (now - this.sample.at))
      : this.progress.bytesPerSecond;
    if (copiedBytes !== this.progress.copiedBytes) this.movedAt = now;
    if (due) this.sample = { at: now, copiedBytes };
    this.progress = { copiedBytes, totalBytes: copiedBytes + leftBytes, bytesPerSecond };
    return due;
  }
}

const AT_REST = ['none', 'completed', 'failed', 'cancelled'];

/** Undoes a migration at any stage, and runs the guest if that has paused it. It is safe to repeat. */
export async function runOn(folder: string): Promise<void> {
  const monitor = await Monitor.open(folder, AbortSignal.timeout(3 * STALL_MS));
  const attempt = (command: string, args: object): Promise<unknown> =>
    monitor.run(command, args).catch(() => undefined);
  try {
    await monitor.yank();
    await monitor.run('migrate_cancel');
    for (const { device } of await jobsOf(monitor)) await attempt('block-job-cancel', { device, force: true });
    await monitor.until(
      async () => AT_REST.includes((await memoryOf(monitor)).status) && (await statusOf(monitor)) !== 'finish-migrate',
      10,
    );
    if (['paused', 'postmigrate'].includes(await statusOf(monitor))) await monitor.run('cont');
    await monitor.run('announce-self', ANNOUNCEMENTS);
    await monitor.until(async () => (await jobsOf(monitor)).every(({ status }) => status === 'concluded'));
    for (const id of DRIVES) await attempt('job-dismiss', { id });
    for (const drive of DRIVES) await attempt('blockdev-del', { 'node-name': farNode(drive) });
    await removeKey(monitor, folder);
  } finally {
    monitor.close();
  }
}
