import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { bug, messageOf, type MigrationPorts, type ObservedMigration } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { abortable } from '../../abortable';
import { writeJson } from '../../files';
import { requireRoom } from '../disks/full-disk';
import { type GuestRecord, RECORD_FILE } from '../guests/guest-record';
import { ANNOUNCEMENTS } from '../network/taps';
import { Channel, channelServer } from './channel';
import type { Incoming } from './incoming';
import { installKey, removeKey, TLS_OBJECT } from './keys';
import { onFreePort } from './listening';
import type { MigrationHost } from './migration-host';
import { Monitor } from './monitor';
import type { MigrationRecord } from './records';
import type { Relay } from './relay';
import { memoryOf } from './source-qemu';

export interface Receiving {
  readonly host: MigrationHost;
  readonly ports: MigrationPorts;
  readonly plan: VmPlan;
  readonly record: MigrationRecord;
  readonly incoming: Incoming;
  readonly relay: Relay | null;
  readonly changed: (observed: ObservedMigration) => void;
}

/** Gives a migration up at its target. `never` is on the disk once the record does not say `ran`, and never will. */
export async function giveUp(record: MigrationRecord, incoming: Incoming, error: string): Promise<ObservedMigration> {
  await record.mark('never').catch((fault: unknown) => {
    if (record.phase === 'ran') throw fault;
  });
  // What cannot be removed now is tried again when the record is.
  await incoming.remove().catch(() => undefined);
  return { id: record.names.id, phase: 'never', error: error.slice(0, 2000) };
}

/** Runs a guest whose record says `ran`. It is safe to repeat. Returns when the guest went on. */
export async function runArrived(monitor: Monitor, folder: string): Promise<number> {
  await monitor.run('nbd-server-stop').catch(() => undefined);
  await monitor.run('cont');
  const resumedAt = monitor.eventTimes.get('RESUME') ?? Date.now();
  // The guest runs now, and no failure to tidy up is a reason to end it.
  await monitor.run('announce-self', ANNOUNCEMENTS).catch(() => undefined);
  await removeKey(monitor, folder).catch(() => undefined);
  return resumedAt;
}

/** The target's side of one migration, from waiting for the source to running the guest. */
export class Receiver {
  private readonly stop = new AbortController();
  private readonly key = randomBytes(32).toString('hex');
  private readonly server = channelServer(this.key);
  private channel: Channel | undefined;
  private monitor: Monitor | undefined;

  constructor(private readonly job: Receiving) {}

  abandon(reason: string): void {
    this.stop.abort(new Error(reason));
  }

  /** Runs until the guest runs here, or never will. */
  async run(): Promise<void> {
    const { record, incoming, relay, changed } = this.job;
    try {
      const arrival = await this.receive();
      this.stop.signal.throwIfAborted();
      await record.mark('ran');
      await this.runGuest(arrival);
    } catch (error) {
      if (record.phase === 'ran') throw error;
      this.channel?.close({ type: 'never', error: messageOf(error) });
      relay?.finish();
      changed(await giveUp(record, incoming, messageOf(error)));
    } finally {
      this.server.close();
      this.channel?.close();
      this.monitor?.close();
    }
  }

  private async awaitSource(): Promise<Channel> {
    const { host, ports, record, relay, changed } = this.job;
    const { server, key } = this;
    const port = await onFreePort(ports, (one) => once(server.listen(one, ports.address), 'listening'));
    const relayed = await relay?.listen(host.forwardAddress);
    changed({ id: record.names.id, phase: 'waiting', ticket: { address: ports.address, port, key }, relay: relayed });
    const [socket] = (await abortable(once(server, 'secureConnection'), this.stop.signal)) as [TLSSocket];
    server.close();
    return new Channel(socket, 'source');
  }

  private async receive(): Promise<Arrival> {
    const { host, ports, plan, incoming, relay } = this.job;
    const channel = (this.channel = await this.awaitSource());
    const signal = AbortSignal.any([this.stop.signal, channel.ended]);
    const offer = await channel.next('offer', signal);
    const { image } = plan.launch;
    // Without the image, the source sends the whole of the root disk.
    const base = offer.hasBase ? await host.imagePath(image, signal).catch(() => null) : null;
    await requireRoom(host.dataFolder, offer.allocated + (base === null ? image.bytes : 0), 'the VM');
    await incoming.make(offer, base === null ? null : { path: base, format: image.format });
    const guest = await host.startIncoming(plan, this.job.record.names.id, incoming, offer.record, signal);
    const monitor = (this.monitor = await Monitor.open(incoming.folder, signal));
    await installKey(monitor, incoming.folder, this.key, 'server');
    await monitor.run('migrate-set-capabilities', { capabilities: [{ capability: 'events', state: true }] });
    await monitor.run('migrate-set-parameters', { 'tls-creds': TLS_OBJECT });
    const diskPort = await onFreePort(ports, (port) =>
      monitor.run('nbd-server-start', {
        addr: { type: 'inet', data: { host: ports.address, port: String(port) } },
        'tls-creds': TLS_OBJECT,
      }),
    );
    for (const drive of Object.keys(offer.sizes))
      await monitor.run('block-export-add', { type: 'nbd', id: drive, 'node-name': drive, writable: true });
    const memoryPort = await onFreePort(ports, (port) =>
      monitor.run('migrate-incoming', { uri: `tcp:${ports.address}:${port}` }),
    );
    channel.send({ type: 'ready', diskPort, memoryPort, hasBase: base !== null, relays: relay !== null });
    if (relay) void this.holdWhenAsked(channel, relay, signal).catch(() => undefined);
    const [sent] = await Promise.all([
      channel.next('sent', monitor.ended).then((message) => ({ message, at: Date.now() })),
      monitor.until(async () => {
        // The host's own guests come first, so the copy ends before they would be paused.
        if (host.isDiskFull()) throw new Error('its disk is full');
        return (await memoryOf(monitor)).status === 'completed';
      }),
    ]);
    return { from: offer.host, guest, last: sent.message.record, pausedAt: sent.at - sent.message.pausedMs };
  }

  private async holdWhenAsked(channel: Channel, relay: Relay, signal: AbortSignal): Promise<void> {
    await channel.next('hold', signal);
    await relay.hold(signal);
    channel.send({ type: 'held' });
  }

  /** From here on the guest is this host's, even if its QEMU has died: it then starts again from the disks here. */
  private async runGuest({ from, guest, last, pausedAt }: Arrival): Promise<void> {
    const { host, plan, record, incoming, relay, changed } = this.job;
    const monitor = this.monitor ?? bug('no QEMU to run');
    monitor.outlast();
    const resumedAt = await runArrived(monitor, incoming.folder).catch(async () => {
      await incoming.qemu.kill();
      await removeKey(null, incoming.folder);
      return Date.now();
    });
    const { forwards } = guest.condition;
    relay?.finish(forwards.find((one) => one.guest === relay.destination.guest));
    this.channel?.send({ type: 'ran' });
    const pauseMs = Math.max(0, Math.round(resumedAt - pausedAt));
    const { boots, signal, signalBoot } = last;
    const journalled = host.journalArrival(plan, record.names.id, from, last.journalled);
    await writeJson(join(incoming.folder, RECORD_FILE), { ...guest, boots, signal, signalBoot, journalled }).catch(
      () => undefined,
    );
    await record.keepPause(pauseMs);
    await incoming.settle();
    await host.adoptArrived(plan);
    changed({ id: record.names.id, phase: 'ran', pauseMs, forwards });
  }
}

interface Arrival {
  readonly from: string;
  /** The VM's record here, and the source's as it was in the pause. */
  readonly guest: GuestRecord;
  readonly last: GuestRecord;
  readonly pausedAt: number;
}
