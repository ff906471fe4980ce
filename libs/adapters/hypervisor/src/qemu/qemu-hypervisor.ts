import { readFile, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import {
  bug,
  type CephSettings,
  type Finding,
  type HostFacts,
  type Inventory,
  type KeptPlan,
  messageOf,
  type MigrationPorts,
  type Names,
  NotFound,
  type Reading,
} from '@billet/contracts';
import { BARRED, type StopOptions, type VmPlan, type VmState, withDiskFull } from '@billet/host';
import { abortable } from '../abortable';
import { namesIn, orIfAbsent } from '../files';
import type { Access, Hypervisor, Supplies } from '../hypervisor';
import { accessTo } from './access/access';
import { bootHook } from './boot/boot-hook';
import { BuildSlots } from './boot/build-slots';
import { prepareFirmware } from './boot/firmware';
import { writeWatchdogTable } from './boot/watchdog';
import { DiskTurns } from './disk-jobs/disk-turns';
import { QemuDiskJobs } from './disk-jobs/qemu-disk-jobs';
import { ScratchSpace } from './disk-jobs/scratch-space';
import type { BlockNode } from './disks/disk-store';
import { growDisk } from './disks/growth';
import { endCapture } from './disks/old-blocks';
import { type DiskSources, prepareDisk, restoreDraft } from './disks/preparation';
import { commandLineFor, ROOT_FILE, writable } from './guests/command-line';
import { admitToFolder } from './guests/confinement';
import { freeUid, type Hardware, newHardware, type Processor, underAccelerator } from './guests/hardware';
import { Meter } from './guests/meter';
import type { CommandLine } from './guests/qemu-process';
import { isDiskFull } from './disks/full-disk';
import { type Features, featuresOf } from './host/features';
import { examineRequirements } from './host/requirements';
import { keepConsole, readConsole, trimConsole } from './access/console-log';
import { PersistentDisks } from './disks/persistent-disks';
import { examineGuests, examineHost } from './host/examine';
import { Guest, type GuestHost } from './guests/guest';
import { RECORD_FILE } from './guests/guest-record';
import { HostJournal } from './host/host-journal';
import { fetchGuestData, ImageCache } from './disks/image-cache';
import { run } from './host/programs';
import { writeSeed } from './boot/seed';
import { OWN_AUTHORITY, SshAuthority } from './access/ssh-authority';
import { migrationFactsOf } from './migration/facts';
import { isIncoming } from './migration/incoming';
import { closedToGuests } from './migration/listening';
import type { MigrationHost } from './migration/migration-host';
import { QemuMigrations } from './migration/qemu-migrations';
import { startIncoming } from './migration/target-qemu';
import { announce } from './network/taps';
import { Wiring, type WiringOptions } from './network/wiring';
import { Pools } from './pools/pools';

export interface QemuOptions
  extends Pick<HostFacts, 'name' | 'az' | 'capacity' | 'networks' | 'vmOverhead'>, Processor, WiringOptions {
  readonly dataFolder: string;
  /** If absent, the host takes no part in live migrations. */
  readonly migration?: MigrationPorts;
  /** If absent, the host has no disks in storage pools. */
  readonly ceph?: CephSettings;
}

const POLL_MS = 500;

function refuseDamaged({ folder, damage }: Guest): void {
  if (damage !== null) throw new Error(`cannot read ${join(folder, RECORD_FILE)}: ${damage}`);
}

export class QemuHypervisor implements Hypervisor {
  facts: HostFacts;
  readonly disks: PersistentDisks;
  readonly access: Access;
  readonly migrations: QemuMigrations;
  readonly diskJobs: QemuDiskJobs;
  readonly simulation = null;
  private readonly turns = new DiskTurns();
  private readonly pools: Pools;
  readonly sources: DiskSources;
  private readonly authority: SshAuthority;
  private readonly wiring: Wiring;
  /** VMs that are being made. */
  private readonly making = new Map<string, VmPlan>();
  private readonly images: ImageCache;
  private readonly vmsFolder: string;
  private readonly consolesFolder: string;
  private readonly guests = new Map<string, Guest>();
  private readonly meter = new Meter(this.guests, (disk) => this.disks.pathOf(disk));
  private readonly building = new BuildSlots();
  private readonly host: GuestHost;
  private changed: (state: VmState) => void = () => undefined;
  private knownFeatures: Promise<Features> | undefined;
  private followingDisk = false;
  private poller: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: QemuOptions,
    private readonly supplies: Supplies,
  ) {
    const { name, az, capacity, networks, accelerator, vmOverhead } = options;
    const data = resolve(options.dataFolder);
    this.facts = {
      name,
      az,
      capacity,
      networks,
      accelerator,
      imageFormats: ['qcow2', 'raw'],
      architectures: ['x86_64'],
      hypervisor: 'qemu',
      diskJobs: true,
      ingress: true,
      ...(vmOverhead !== undefined && { vmOverhead }),
    };
    this.vmsFolder = join(data, 'vms');
    this.consolesFolder = join(data, 'consoles');
    this.authority = new SshAuthority(join(data, 'ssh'));
    this.access = accessTo((id) => this.guests.get(id), this.authority);
    const offLimits = [...(options.offLimits ?? []), ...(options.migration ? [closedToGuests(options.migration)] : [])];
    this.wiring = new Wiring(name, data, { ...options, offLimits }, this.guests);
    this.images = new ImageCache(join(data, 'images'), supplies);
    this.disks = new PersistentDisks(join(data, 'disks'), {
      holderOf: (disk) => this.holderOf(disk),
      excluding: (disk, reason, work) => this.turns.excluding(disk, reason, work),
    });
    this.pools = new Pools(options.ceph, { holderOf: (disk) => this.holderOf(disk) });
    const scratch = new ScratchSpace(join(data, 'scratch'));
    const storeOf: DiskSources['storeOf'] = ({ pool }) => (pool === undefined ? this.disks : this.pools.disksIn(pool));
    this.sources = { host: name, disks: this.disks, scratch, supplies, storeOf };
    this.diskJobs = new QemuDiskJobs({
      scratch,
      turns: this.turns,
      backups: supplies.backups,
      storeOf,
      holderOf: (disk) => {
        if (this.migrations.isMoving(disk)) throw new Error('its VM is migrating');
        return this.holderOf(disk);
      },
    });
    this.host = { journal: new HostJournal(name, data), changed: (state) => this.changed(state) };
    this.migrations = new QemuMigrations(this.asMigrationHost(data), options.migration);
  }

  private asMigrationHost(dataFolder: string): MigrationHost {
    const {
      options: { name, forwardAddress },
      vmsFolder,
      guests,
      disks,
      wiring,
      host,
    } = this;
    return {
      ...{ name, dataFolder, vmsFolder, forwardAddress, guests, disks },
      firewall: wiring.firewall,
      isDiskFull: () => this.facts.diskFull ?? false,
      imagePath: (image, abandon) => this.images.pathOf(image, abandon),
      reserving: (plan, work) => {
        this.making.set(plan.id, plan);
        return work.finally(() => {
          this.making.delete(plan.id);
          wiring.forget(plan.id);
        });
      },
      startIncoming: async (plan, migration, incoming, source, abandon) =>
        startIncoming(
          {
            plan,
            migration,
            incoming,
            source,
            wiring,
            features: await this.features,
            uid: this.uidFor(plan.id),
            pooled: this.pooledNodeOf(plan),
          },
          abandon,
        ),
      journalArrival: (...line) => host.journal.arrived(...line),
      adoptArrived: async (plan) => {
        const guest = (await Guest.adopt(plan.id, join(vmsFolder, plan.id), host)) ?? bug('no VM has arrived');
        guest.migratedIn = true;
        guests.set(plan.id, guest);
        await this.watchStarted(guest, plan);
      },
      watchAgain: async (guest) => void (guest.plan && (await this.watchStarted(guest, guest.plan))),
      destroy: (id) => this.destroy(id),
      withDiskOf: (guest, reason, work) => this.withDiskOf(guest, reason, work),
    };
  }

  async adopt(changed: (state: VmState) => void): Promise<VmState[]> {
    const { migration, accelerator } = this.options;
    if (migration) this.facts = { ...this.facts, migration: await migrationFactsOf(accelerator) };
    await this.migrations.recoverArrivals();
    for (const id of (await namesIn(this.vmsFolder)).filter((name) => !isIncoming(name))) {
      const guest = await Guest.adopt(id, join(this.vmsFolder, id), this.host);
      if (guest) this.guests.set(id, guest);
    }
    for (const guest of this.guests.values()) if (!guest.running) await this.wiring.tidy(guest).catch(() => undefined);
    const running = [...this.guests.values()].filter((guest) => guest.running);
    await this.wiring.firewall.adopt(running.map(({ record }) => ({ taps: record.taps, launch: record.plan?.launch })));
    await this.followAddresses();
    await this.sources.scratch
      .clear(async (disk) => this.sources.storeOf(disk).discardDraft(disk.id))
      .catch(() => undefined);
    for (const guest of this.guests.values()) await endCapture(guest.folder, guest.running).catch(() => undefined);
    await this.migrations.recover();
    await this.followDisk();
    this.changed = changed;
    this.poller = setInterval(() => void this.poll(), POLL_MS);
    return this.inventory().filter(({ deployment }) => deployment !== '');
  }

  inventory(): VmState[] {
    return Array.from(this.guests.values(), ({ state }) => state);
  }

  planOf(id: string): KeptPlan | null {
    return this.guests.get(id)?.record.plan ?? null;
  }

  async listDisks(pool?: string): Promise<Inventory['disks']> {
    return this.sources.storeOf({ pool }).list();
  }

  async examine(): Promise<Finding[]> {
    const findings = await Promise.all([
      examineHost(this.options.dataFolder, this.options.accelerator),
      this.features.then((features) =>
        examineRequirements(features, this.options.accelerator, Boolean(this.options.bridges?.size)),
      ),
      this.disks.examine(),
      this.pools.examine(),
      this.authority.examine(),
    ]);
    return [
      ...findings.flat(),
      ...examineGuests(this.guests.values()),
      ...this.images.examine(),
      ...this.wiring.firewall.examine(),
      ...this.host.journal.examine(),
    ];
  }

  async create(plan: VmPlan, abandon?: AbortSignal): Promise<VmState> {
    const known = this.guests.get(plan.id);
    if (known?.damage && known.running) {
      known.identify(plan);
      return this.watchStarted(known, plan);
    }
    if (known) {
      refuseDamaged(known);
      return known.state;
    }
    this.making.set(plan.id, plan);
    try {
      return await this.make(plan, abandon);
    } catch (error) {
      if (!abandon?.aborted) this.host.journal.failed(plan);
      throw error;
    } finally {
      this.making.delete(plan.id);
    }
  }

  private async make(plan: VmPlan, abandon?: AbortSignal): Promise<VmState> {
    const { id, launch } = plan;
    const taps = await this.wiring.design(plan);
    const folder = join(this.vmsFolder, id);
    const guest = await Guest.begin(plan, folder, this.host, taps);
    const authority = await new SshAuthority(join(folder, OWN_AUTHORITY)).publicKey();
    const [base, guestData] = await Promise.all([
      this.images.pathOf(launch.image, abandon),
      abortable(fetchGuestData(this.supplies, launch.guestData), abandon),
    ]);
    await this.building.run(async () => {
      // The overlay is as large as the VM type says, which is how the root disk grows past the image.
      await run(
        'qemu-img',
        ['create', '-q', '-f', 'qcow2', '-F', launch.image.format, '-b', base, ROOT_FILE, `${launch.size.disk}M`],
        folder,
        abandon,
      );
      const hook = bootHook(plan, guest.record.token ?? bug('a new VM has no token'), authority);
      await writeSeed(folder, plan, { ...guestData, host: this.facts.name, bootHook: hook, taps }, abandon);
    }, abandon);
    const firmware = await prepareFirmware(folder, ROOT_FILE, abandon);
    if (plan.disk?.snapshot !== undefined) await restoreDraft(this.sources, plan.disk, plan.disk.snapshot, abandon);
    await guest.note({ phase: 'off', hardware: { ...(await this.hardwareFor(id, firmware)), portable: true } });
    this.guests.set(id, guest);
    return guest.state;
  }

  async start(plan: VmPlan, abandon?: AbortSignal): Promise<VmState> {
    const guest = this.guests.get(plan.id) ?? bug(`no VM ${plan.id} to start`);
    if (this.migrations.hasHandedOver(plan.id)) throw new Error('it has been handed over to another host');
    if (!guest.running) await this.withDiskOf(guest, 'its VM was started', () => this.boot(guest, plan, abandon));
    return this.watchStarted(guest, plan);
  }

  private async boot(guest: Guest, plan: VmPlan, abandon?: AbortSignal): Promise<void> {
    const { disk } = plan;
    refuseDamaged(guest);
    const made = disk !== null && (await prepareDisk(this.sources, disk, abandon));
    try {
      const commandFor = await this.prepareBoot(guest, plan);
      await this.building.run(() => guest.launch(plan, commandFor, abandon), abandon);
    } catch (error) {
      // A new disk of a VM that failed to start is deleted: no guest has seen it, and the scheduler is about to
      // forget it.
      if (made && guest.state.status !== 'running') await this.sources.storeOf(disk).remove(disk.id);
      throw error;
    }
  }

  /** Runs work that opens, closes, grows or moves the guest's disk, once no disk job has that. */
  private withDiskOf<T>({ record: { disk } }: Guest, reason: string, work: () => Promise<T>): Promise<T> {
    return disk === null ? work() : this.turns.excluding(disk, reason, work);
  }

  private get features(): Promise<Features> {
    return (this.knownFeatures ??= featuresOf(this.options.dataFolder).catch((error: unknown) => {
      this.knownFeatures = undefined;
      throw error;
    }));
  }

  private async hardwareFor(id: string, firmware: Hardware['firmware']): Promise<Hardware> {
    return newHardware(await this.features, this.options, firmware, this.uidFor(id));
  }

  private pooledNodeOf({ disk }: VmPlan): BlockNode | null {
    return disk?.pool === undefined ? null : this.pools.disksIn(disk.pool).nodeOf(disk.id);
  }

  private uidFor(id: string): number {
    return freeUid(id, new Set(Array.from(this.guests.values(), ({ record }) => record.hardware?.uid)));
  }

  private async prepareBoot(guest: Guest, plan: VmPlan): Promise<(signalSocket: string) => CommandLine> {
    const { token, taps, boots, hardware: recorded } = guest.record;
    const features = await this.features;
    const hardware = underAccelerator(recorded ?? (await this.hardwareFor(plan.id, 'bios')), this.options);
    if (hardware !== recorded) await guest.note({ hardware });
    if (plan.launch.watchdog) await writeWatchdogTable(guest.folder);
    await admitToFolder(guest.folder, features, hardware);
    const disk = this.pooledNodeOf(plan) ?? (plan.disk && writable(this.disks.pathOf(plan.disk.id), features));
    const boot = { origin: boots + 1, hardware, taps, disk };
    return (socket) => commandLineFor(plan, features, { ...boot, signalSocket: token === null ? null : socket });
  }

  /**
   * Starts to watch a VM that now runs. If its network fails, it is still reported as running, never turns healthy, and
   * is replaced as usual.
   */
  private async watchStarted(guest: Guest, plan: VmPlan): Promise<VmState> {
    return (
      (await this.watch(plan).catch((error: unknown) => ({ ...guest.state, detail: messageOf(error) }))) ?? guest.state
    );
  }

  async watch(plan: VmPlan): Promise<VmState | null> {
    const guest = this.guests.get(plan.id);
    if (!guest?.running) return guest?.state ?? null;
    await guest.watch(plan, () => this.wiring.connect(guest, plan));
    await announce(guest.folder, guest.record.taps);
    const { disk } = plan;
    if (disk && (guest.record.diskSize ?? disk.size) < disk.size)
      await this.withDiskOf(guest, 'the disk was being grown', () => growDisk(guest, disk));
    return guest.state;
  }

  async stop(id: string, stopOptions?: StopOptions): Promise<VmState | null> {
    const guest = this.guests.get(id);
    await this.migrations.interrupt('the VM is being stopped', id);
    // A guest that has been handed over is paused, and would not hear the power button.
    if (this.migrations.hasHandedOver(id)) await guest?.qemu.kill();
    else if (guest?.running) await this.withDiskOf(guest, 'its VM was stopped', () => guest.shutDown(stopOptions));
    else await guest?.shutDown(stopOptions);
    if (guest) await this.wiring.tidy(guest);
    return guest?.state ?? null;
  }

  async destroy(id: string): Promise<void> {
    const guest = this.guests.get(id);
    // A full disk must not keep a VM from being removed.
    if (guest && (guest.record.keepConsole || guest.state.status === 'crashed'))
      await keepConsole(guest.folder, this.consolesFolder, id).catch(() => undefined);
    await guest?.end();
    await guest?.close();
    if (guest) await this.wiring.tidy(guest);
    this.wiring.forget(id);
    // Only a VM that has never run can have left a draft. A pool that does not answer must not keep the VM here.
    if (guest?.record.disk && guest.record.boots === 0) {
      const { disk } = guest.record;
      await (async () => this.sources.storeOf(guest.record).discardDraft(disk))().catch(() => undefined);
    }
    // The folder of a VM whose record cannot be read is left for an operator to look at.
    if (guest?.damage) return guest.note({ deployment: '' });
    await orIfAbsent(rm(join(this.vmsFolder, id), { recursive: true }), undefined);
    this.guests.delete(id);
  }

  readings(ordered: () => readonly VmPlan[]): Promise<Reading[]> {
    return this.meter.readings(ordered());
  }

  setNames(names: Names): Promise<void> {
    return this.wiring.setNames(names);
  }

  imageChunk(sha256: string, index: number): Promise<Uint8Array | null> {
    return this.images.chunk(sha256, index);
  }

  async keepImages(sums: readonly string[]): Promise<void> {
    const restsOn = async ({ folder }: Guest, sum: string): Promise<boolean> =>
      (await run('qemu-img', ['info', '--force-share', '-f', 'qcow2', ROOT_FILE], folder).catch(() => sum)).includes(
        sum,
      );
    const isMaking = (sum: string): boolean =>
      [...this.making.values()].some(({ launch }) => launch.image.sha256 === sum);
    await this.images.evict(async (sum) => {
      if (sums.includes(sum) || isMaking(sum)) return true;
      // The map's iterator also reaches guests that are added meanwhile.
      for (const guest of this.guests.values()) if (await restsOn(guest, sum)) return true;
      return isMaking(sum);
    });
  }

  async deleteDisk(id: string, pool?: string): Promise<void> {
    if (await this.turns.excluding(id, 'the disk was deleted', () => this.sources.storeOf({ pool }).remove(id)))
      await this.host.journal.diskDeleted(id);
  }

  async closePools(): Promise<void> {
    await this.migrations.interruptPooledArrivals(BARRED);
    for (const guest of [...this.guests.values()].filter(
      ({ running, record }) => running && record.pool !== undefined,
    )) {
      await this.migrations.interrupt(BARRED, guest.id);
      await this.withDiskOf(guest, BARRED, () => guest.qemu.kill());
      guest.announce();
      await this.wiring.tidy(guest);
    }
  }

  async console(id: string): Promise<string> {
    const guest = this.guests.get(id);
    const live = guest ? await readConsole(guest.folder) : '';
    // The saved console is read second, since the VM may be removed in between.
    const text = (await orIfAbsent(readFile(join(this.consolesFolder, id), 'utf8'), null)) ?? (guest && live);
    if (text === undefined) throw new NotFound(`${this.facts.name} has no VM ${id}.`);
    return text;
  }

  async close(): Promise<void> {
    clearInterval(this.poller);
    this.wiring.firewall.close();
    await Promise.all([this.migrations.close(), this.diskJobs.interrupt("its host's agent was stopped")]);
    await Promise.all(Array.from(this.guests.values(), (guest) => guest.close()));
  }

  private async holderOf(disk: string): Promise<Guest | null> {
    for (const guest of this.guests.values()) {
      const { running, record, damage } = guest;
      if (damage === null ? running && record.disk === disk : await guest.qemu.hasOpen(this.disks.pathOf(disk)))
        return guest;
    }
    return null;
  }

  private async followDisk(): Promise<void> {
    if (this.followingDisk) return;
    this.followingDisk = true;
    const wasFull = this.facts.diskFull ?? false;
    const full = await isDiskFull(this.options.dataFolder, wasFull).catch(() => wasFull);
    if (full && !wasFull) void this.diskJobs.interrupt("its host's disk is full");
    if (full !== wasFull) this.facts = withDiskFull(this.facts, full);
    await Promise.allSettled(Array.from(this.guests.values(), (guest) => guest.followDisk(full)));
    this.followingDisk = false;
  }

  private async followAddresses(): Promise<void> {
    if (await this.pools.followAddresses()) this.facts = { ...this.facts, ceph: { addresses: this.pools.addresses } };
  }

  private async poll(): Promise<void> {
    void this.followAddresses();
    void this.followDisk();
    this.wiring.firewall.keep();
    void this.wiring.keepResolver().catch(() => undefined);
    for (const guest of this.guests.values()) {
      // A fault here is temporary, such as a folder that is being removed. The next poll tries again.
      if (await guest.hasJustEnded().catch(() => false)) {
        guest.announce();
        await this.wiring.tidy(guest).catch(() => undefined);
      }
      void guest.followPool((pool) => this.pools.faultOf(pool));
      if (guest.running) await trimConsole(guest.folder).catch(() => undefined);
    }
  }
}
