import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { bug, messageOf, type ObservedMigration, type Ticket } from '@billet/contracts';
import { orIfAbsent } from '../../files';
import type { Guest } from '../guests/guest';
import { Channel, GivenUp, type MessageOf, STALL_MS } from './channel';
import { CARRIED_FILES } from './incoming';
import { installKey } from './keys';
import { Monitor } from './monitor';
import type { MigrationRecord } from './records';
import {
  type DriveFacts,
  DRIVES,
  drivesIn,
  jobsOf,
  memoryOf,
  mirror,
  ProgressMeter,
  runOn,
  sendMemory,
  setSpeed,
} from './source-qemu';

const MIB = 2 ** 20;
/** The relay is told to hold requests back when this little memory is left, or half a second's worth. */
const NEARLY_DONE_BYTES = 192 * MIB;

export interface Sending {
  readonly host: string;
  readonly guest: Guest;
  readonly record: MigrationRecord;
  readonly ticket: Ticket;
  readonly maxPauseMs: number;
  readonly changed: (observed: ObservedMigration) => void;
}

/** Gives a migration up at its source, and has the guest run on. Call it only if the target cannot have run the guest. */
export async function stay(
  record: MigrationRecord,
  guest: Guest | undefined,
  error: string | null,
): Promise<ObservedMigration> {
  // A record that is left at `sending` means the same to the next agent. One that says `handed-over` has to change.
  await record.mark('stayed').catch((fault: unknown) => {
    if (record.phase === 'handed-over') throw fault;
  });
  const fault = guest?.running ? await runOn(guest.folder).then(() => null, messageOf) : null;
  return { id: record.names.id, phase: 'stayed', error: (error ?? fault)?.slice(0, 2000) ?? null };
}

/** The source's side of one migration, from the offer to the hand-over. */
export class Sender {
  private readonly stop = new AbortController();
  private readonly meter = new ProgressMeter();
  private memoryLeft = 0;
  private memoryCopied = 0;
  private disks = { copied: 0, left: 0 };

  constructor(private readonly job: Sending) {}

  abandon(reason: string): void {
    this.stop.abort(new Error(reason));
  }

  /** Runs until the guest has stayed, or has been handed over. */
  async run(): Promise<void> {
    const { guest, record, ticket, changed } = this.job;
    let channel: Channel | undefined;
    try {
      channel = await Channel.dial(ticket, this.stop.signal);
      const pausedAt = await this.copy(channel);
      channel.send({ type: 'sent', pausedMs: Date.now() - pausedAt, record: guest.record });
    } catch (error) {
      // The target runs the guest only on `sent`, so it cannot have.
      channel?.close({ type: 'stayed', error: messageOf(error) });
      return changed(await stay(record, guest, messageOf(error)));
    }
    changed({ id: record.names.id, phase: 'handed-over' });
    const answer = await channel.next('ran', channel.ended).catch((error: unknown) => error);
    channel.close();
    if (answer instanceof GivenUp) changed(await stay(record, guest, answer.message));
    else await guest.close();
  }

  /** Returns when the guest was paused. */
  private async copy(channel: Channel): Promise<number> {
    const { guest, ticket, maxPauseMs } = this.job;
    const monitor = await Monitor.open(guest.folder, AbortSignal.any([this.stop.signal, channel.ended]));
    let watch: NodeJS.Timeout | undefined;
    try {
      const drives = drivesIn(await monitor.run('query-named-block-nodes', { flat: false })).filter(
        ({ drive }) => drive === 'root' || guest.record.pool === undefined,
      );
      this.memoryLeft = z.object({ 'base-memory': z.number() }).parse(await monitor.run('query-memory-size-summary'))[
        'base-memory'
      ];
      channel.send(await this.offer(drives));
      const ready = await channel.next('ready', monitor.ended);
      this.meter.movedAt = Date.now();
      watch = setInterval(() => {
        if (Date.now() - this.meter.movedAt > STALL_MS)
          this.abandon(`the copy made no progress for ${STALL_MS / 1000} seconds`);
      }, 250);
      await installKey(monitor, guest.folder, ticket.key, 'client');
      for (const { drive, hasBase } of drives)
        await mirror(monitor, drive, ticket.address, ready.diskPort, hasBase && !ready.hasBase ? 'full' : 'top');
      await monitor.until(() => this.disksAreReady(monitor));
      let toHold = ready.relays;
      const holdIfNearlyDone = async (): Promise<void> => {
        if (!toHold || this.memoryLeft > Math.max(NEARLY_DONE_BYTES, this.meter.progress.bytesPerSecond / 2)) return;
        toHold = false;
        await setSpeed(monitor, 'crawl');
        channel.send({ type: 'hold' });
        await channel.next('held', monitor.ended);
        await setSpeed(monitor, 'full');
      };
      await holdIfNearlyDone();
      await sendMemory(monitor, ticket.address, ready.memoryPort, maxPauseMs);
      await monitor.until(
        async () => {
          if ((await this.memoryStatus(monitor)) === 'pre-switchover') return true;
          await this.disksAreReady(monitor);
          await holdIfNearlyDone();
          return false;
        },
        ready.relays ? 10 : undefined,
      );
      await this.handOver(monitor, drives);
      return monitor.eventTimes.get('STOP') ?? Date.now();
    } catch (error) {
      // A broken connection is often only the echo of a fault on the target, which says more.
      if (!monitor.ended.aborted) await setTimeout(200, null, { signal: channel.ended }).catch(() => undefined);
      throw channel.ended.reason instanceof GivenUp ? channel.ended.reason : error;
    } finally {
      clearInterval(watch);
      monitor.close();
    }
  }

  private async offer(drives: readonly DriveFacts[]): Promise<MessageOf<'offer'>> {
    const { host, guest } = this.job;
    const files: Record<string, string> = {};
    for (const name of CARRIED_FILES) {
      const contents = await orIfAbsent(readFile(join(guest.folder, name), 'base64'), null);
      if (contents !== null) files[name] = contents;
    }
    const [root, persistent] = DRIVES.map((name) => drives.find(({ drive }) => drive === name));
    const sizes = { root: root?.bytes ?? bug('QEMU has no root disk'), persistent: persistent?.bytes };
    const allocated = drives.reduce((sum, one) => sum + one.allocated, 0);
    return { type: 'offer', host, record: guest.record, files, sizes, allocated, hasBase: root?.hasBase ?? false };
  }

  /** The pause. The mirrors end with the target's disks whole and flushed, and only then is the record changed. */
  private async handOver(monitor: Monitor, drives: readonly DriveFacts[]): Promise<void> {
    // Cancelling a mirror that is ready completes it, and keeps the guest on the source's disk.
    await Promise.all(drives.map(({ drive }) => monitor.run('block-job-cancel', { device: drive })));
    await monitor.until(async () => {
      const jobs = await jobsOf(monitor);
      const fault =
        jobs.length === drives.length ? jobs.find(({ error }) => error !== undefined)?.error : 'a mirror is missing';
      if (fault !== undefined) throw new Error(`the copy of a disk failed: ${fault}`);
      return jobs.every(({ status }) => status === 'concluded');
    });
    await this.job.record.mark('handed-over');
    await monitor.run('migrate-continue', { state: 'pre-switchover' });
    await monitor.until(async () => (await this.memoryStatus(monitor)) === 'completed');
  }

  private async disksAreReady(monitor: Monitor): Promise<boolean> {
    const jobs = await jobsOf(monitor);
    const ended = jobs.find(({ status }) => status === 'concluded');
    if (ended) throw new Error(`the copy of its ${ended.device} disk failed: ${ended.error ?? 'it was cancelled'}`);
    this.disks = {
      copied: jobs.reduce((sum, { offset }) => sum + offset, 0),
      left: jobs.reduce((sum, { offset, len }) => sum + len - offset, 0),
    };
    this.measure();
    return jobs.every(({ ready }) => ready);
  }

  private async memoryStatus(monitor: Monitor): Promise<string> {
    const { status, ram, 'error-desc': error } = await memoryOf(monitor);
    if (status === 'failed' || status === 'cancelled')
      throw new Error(`the copy of its memory failed: ${error ?? 'the connection was lost'}`);
    if (ram) [this.memoryCopied, this.memoryLeft] = [ram.transferred, ram.remaining];
    return status;
  }

  private measure(): void {
    if (this.meter.take(this.disks.copied + this.memoryCopied, this.disks.left + this.memoryLeft)) this.report();
  }

  private report(): void {
    this.job.changed({ id: this.job.record.names.id, phase: 'sending', progress: this.meter.progress });
  }
}
