import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  type Forward,
  ifLocal,
  messageOf,
  type MigrationPorts,
  type ObservedMigration,
  orphanOfMigration,
} from '@billet/contracts';
import type { MigrationJob, MigrationState, VmPlan } from '@billet/host';
import type { Migrations } from '../../hypervisor';
import { readRecord } from '../guests/guest-record';
import { cardsOf } from '../network/cards';
import { STALL_MS } from './channel';
import { Incoming } from './incoming';
import type { MigrationHost } from './migration-host';
import { Monitor } from './monitor';
import { giveUp, Receiver, runArrived } from './receiver';
import { MigrationRecord } from './records';
import { Relay } from './relay';
import { Sender, stay } from './sender';

const RESTARTED = 'its agent was restarted';

interface Side {
  readonly record: MigrationRecord;
  observed: ObservedMigration | null;
  /** Present while this agent works on the copy. */
  work?: { readonly worker: Sender | Receiver; readonly done: Promise<void> };
}

/** A host's live migrations: their records, the work on them, and what an earlier agent left half done. */
export class QemuMigrations implements Migrations {
  private readonly folder: string;
  private readonly sides = new Map<string, Side>();
  private readonly relays = new Set<Relay>();
  private changed: (state: MigrationState) => void = () => undefined;

  constructor(
    private readonly host: MigrationHost,
    private readonly ports: MigrationPorts | undefined,
  ) {
    this.folder = join(host.dataFolder, 'migrations');
  }

  /** Finishes the arrival of guests that have run here. Call it before the VMs' folders are read. */
  async recoverArrivals(): Promise<void> {
    for (const record of await MigrationRecord.allIn(this.folder)) {
      this.sides.set(record.names.id, { record, observed: null });
      const incoming = this.incomingOf(record);
      if (record.phase !== 'ran' || !incoming.exists) continue;
      const monitor = await Monitor.open(incoming.folder, AbortSignal.timeout(STALL_MS)).catch(() => null);
      if (monitor)
        await runArrived(monitor, incoming.folder)
          .catch(() => undefined)
          .finally(() => monitor.close());
      await incoming.settle();
    }
  }

  /** Ends the migrations that an earlier agent was working on. Call it once the VMs are known. */
  async recover(): Promise<void> {
    for (const side of this.sides.values()) side.observed = await this.afterRestart(side.record);
  }

  adopt(changed: (state: MigrationState) => void): MigrationState[] {
    this.changed = changed;
    return Array.from(this.sides.values(), (side) => this.stateOf(side));
  }

  hasHandedOver(vm: string): boolean {
    return [...this.sides.values()].some(({ record }) => record.names.vm === vm && record.phase === 'handed-over');
  }

  /** Whether the disk is being sent to another host, or has been handed over to one. */
  isMoving(disk: string): boolean {
    return [...this.sides.values()].some(
      ({ record: { phase, names } }) =>
        (phase === 'sending' || phase === 'handed-over') && this.host.guests.get(names.vm)?.record.disk === disk,
    );
  }

  async perform(job: MigrationJob): Promise<void> {
    const side = this.sides.get(job.id);
    if (job.action === 'receive') return side ? undefined : this.receive(job);
    if (job.action === 'send') return side ? undefined : this.send(job);
    if (!side) return;
    side.work?.worker.abandon('it was called off');
    await side.work?.done;
    const { record } = side;
    if (job.action === 'abandon') return;
    if (job.action === 'resume') return record.phase === 'handed-over' ? this.resume(side) : undefined;
    if (record.phase === 'handed-over' && job.action !== 'forget') await this.discard(record, job.action);
    else if (record.phase === 'never' || record.phase === 'waiting') await this.incomingOf(record).remove();
    await record.remove();
    this.sides.delete(job.id);
    this.set(side, null);
  }

  /** Gives up the copies that are under way: all of them, or those of one VM. */
  async interrupt(reason: string, vm?: string): Promise<void> {
    const working = [...this.sides.values()].flatMap(({ work, record }) =>
      work && (vm ?? record.names.vm) === record.names.vm ? work : [],
    );
    for (const { worker } of working) worker.abandon(reason);
    await Promise.all(working.map(({ done }) => done));
  }

  /** Gives up the copies of pooled guests to this host, whose QEMUs have their pools open. */
  async interruptPooledArrivals(reason: string): Promise<void> {
    for (const { record } of [...this.sides.values()])
      if ((await readRecord(this.incomingOf(record).folder).catch(() => null))?.pool !== undefined)
        await this.interrupt(reason, record.names.vm);
  }

  async close(): Promise<void> {
    await this.interrupt('its agent was stopped');
    for (const relay of this.relays) relay.close();
  }

  private async afterRestart(record: MigrationRecord): Promise<ObservedMigration> {
    const { id, vm } = record.names;
    const guest = this.host.guests.get(vm);
    switch (record.phase) {
      case 'sending':
      case 'stayed':
        // A later migration of the same VM may have handed it over.
        return stay(record, this.hasHandedOver(vm) ? undefined : guest, RESTARTED);
      case 'waiting':
      case 'never':
        return giveUp(record, this.incomingOf(record), RESTARTED);
      case 'ran':
        return { id, phase: 'ran', pauseMs: await record.pauseMs(), forwards: guest?.state.forwards ?? [] };
      case 'handed-over':
        return { id, phase: 'handed-over' };
    }
  }

  private incomingOf({ names }: MigrationRecord): Incoming {
    return new Incoming(names, this.host);
  }

  private stateOf({ record: { names }, observed }: Side): MigrationState {
    return { ...names, observed, guest: this.host.guests.get(names.vm)?.state ?? null };
  }

  private set(side: Side, observed: ObservedMigration | null): void {
    side.observed = observed;
    this.changed(this.stateOf(side));
  }

  /** If the work itself fails, which takes a disk that refuses a rename, the record stands as it is. */
  private begin(side: Side, worker: Sender | Receiver, work: Promise<void>): void {
    const { id } = side.record.names;
    const done = work
      .catch((error: unknown) =>
        this.set(
          side,
          side.record.phase === 'handed-over'
            ? { id, phase: 'handed-over' }
            : { id, phase: 'failed', error: messageOf(error) },
        ),
      )
      .finally(() => (side.work = undefined));
    side.work = { worker, done };
    this.sides.set(id, side);
  }

  private relayFor(plan: VmPlan, source: Forward | undefined): Relay | null {
    if (!source || cardsOf(plan)[0]?.tap !== null) return null;
    const relay = new Relay(source);
    this.relays.add(relay);
    relay.onClose(() => this.relays.delete(relay));
    return relay;
  }

  private async receive(job: Extract<MigrationJob, { action: 'receive' }>): Promise<void> {
    const { host, ports } = this;
    const { plan } = job;
    const disk = ifLocal(plan.disk)?.id;
    if (!ports) throw new Error("its agent's file has no migration section");
    const hasDisk =
      disk !== undefined &&
      (existsSync(host.disks.pathOf(disk)) || [...host.guests.values()].some(({ record }) => record.disk === disk));
    if (hasDisk || existsSync(join(host.vmsFolder, plan.id)))
      throw new Error(`${host.dataFolder} already has the VM or its disk. Two hosts cannot share a data folder`);
    const record = await MigrationRecord.begin(this.folder, job, 'waiting');
    const side: Side = { record, observed: null };
    const parts = { incoming: this.incomingOf(record), relay: this.relayFor(plan, job.source) };
    // The job is done once there is something to say of the migration, or the agent would begin it again.
    await new Promise<void>((resolve) => {
      const changed = (observed: ObservedMigration): void => resolve(this.set(side, observed));
      const receiver = new Receiver({ host, ports, plan, record, ...parts, changed });
      this.begin(side, receiver, host.reserving(plan, receiver.run()));
    });
  }

  private async send(job: Extract<MigrationJob, { action: 'send' }>): Promise<void> {
    const { id, vm, ticket, maxPauseMs } = job;
    const guest = this.host.guests.get(vm);
    if (!this.ports) throw new Error(`the agent's file on ${this.host.name} has no migration section`);
    if (!guest?.running || !guest.state.hardware || this.hasHandedOver(vm))
      throw new Error(`${this.host.name} has no such guest that could migrate`);
    const side = await this.host.withDiskOf(guest, 'its VM was migrated', async () => {
      const begun: Side = { record: await MigrationRecord.begin(this.folder, job, 'sending'), observed: null };
      this.sides.set(id, begun);
      return begun;
    });
    const { record } = side;
    const sender = new Sender({
      host: this.host.name,
      guest,
      record,
      ticket,
      maxPauseMs,
      changed: (observed) => this.set(side, observed),
    });
    this.set(side, { id, phase: 'sending', progress: { copiedBytes: 0, totalBytes: 0, bytesPerSecond: 0 } });
    this.begin(side, sender, sender.run());
  }

  private async resume(side: Side): Promise<void> {
    const guest = this.host.guests.get(side.record.names.vm);
    const stayed = await stay(side.record, guest, null);
    if (guest) await this.host.watchAgain(guest);
    this.set(side, stayed);
  }

  /** The disk goes first, since the VM's record is what names it, and the migration's record goes last. */
  private async discard({ names: { id, vm } }: MigrationRecord, action: 'discard' | 'orphan'): Promise<void> {
    const { guests, disks } = this.host;
    const guest = guests.get(vm);
    await guest?.endUnnoted();
    const disk = guest?.record.pool === undefined ? guest?.record.disk : null;
    if (disk) await (action === 'orphan' ? disks.rename(disk, orphanOfMigration(id)) : disks.remove(disk));
    await this.host.destroy(vm);
  }
}
