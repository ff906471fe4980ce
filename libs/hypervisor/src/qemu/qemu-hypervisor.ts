import { randomBytes } from 'node:crypto';
import { readFile, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { bug, type Finding, type HostFacts, type Inventory, messageOf, type Names, Refused } from '@billet/contracts';
import type { Parting, VmPlan, VmState } from '@billet/host';
import pLimit from 'p-limit';
import { namesIn, orIfAbsent } from '../files';
import type { Access, Hypervisor, Supplies } from '../hypervisor';
import type { Accelerator } from './accelerator';
import { accessTo } from './access';
import { bootHook } from './boot-hook';
import { qemuArguments, ROOT_FILE } from './command-line';
import { keepConsole, readConsole, trimConsole } from './console-log';
import { DiskShelf } from './disk-shelf';
import { examineHost } from './examine';
import { Guest } from './guest';
import { fetchGuestData, ImageCache } from './image-cache';
import { run } from './programs';
import { writeSeed } from './seed';
import { SshAuthority } from './ssh-authority';
import { Wiring, type WiringOptions } from './wiring';

export interface QemuOptions extends Pick<HostFacts, 'name' | 'az' | 'capacity' | 'networks'>, WiringOptions {
  readonly dataFolder: string;
  readonly accelerator: Accelerator;
}

const POLL_MS = 500;
/** A burst of creates must not starve the guests that are running. */
const BUILDS_AT_ONCE = 4;

export class QemuHypervisor implements Hypervisor {
  readonly facts: HostFacts;
  readonly disks: DiskShelf;
  readonly access: Access;
  private readonly authority: SshAuthority;
  private readonly wiring: Wiring;
  /** VMs that are being made. */
  private readonly making = new Map<string, VmPlan>();
  private readonly images: ImageCache;
  private readonly vmsFolder: string;
  private readonly consolesFolder: string;
  private readonly guests = new Map<string, Guest>();
  private readonly building = pLimit(BUILDS_AT_ONCE);
  private changed: (state: VmState) => void = () => undefined;
  private poller: NodeJS.Timeout | undefined;

  constructor(
    private readonly options: QemuOptions,
    private readonly supplies: Supplies,
  ) {
    const { name, az, capacity, networks, accelerator } = options;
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
    };
    this.vmsFolder = join(data, 'vms');
    this.consolesFolder = join(data, 'consoles');
    this.authority = new SshAuthority(join(data, 'ssh'));
    this.access = accessTo((id) => this.guests.get(id), this.authority);
    this.wiring = new Wiring(name, data, options, this.guests);
    this.images = new ImageCache(join(data, 'images'), supplies);
    this.disks = new DiskShelf(join(data, 'disks'), supplies, (disk) =>
      [...this.guests.values()].some((one) => one.running && one.record.disk === disk),
    );
  }

  async adopt(changed: (state: VmState) => void): Promise<VmState[]> {
    for (const id of await namesIn(this.vmsFolder)) {
      const guest = await Guest.adopt(id, join(this.vmsFolder, id));
      if (guest) this.guests.set(id, guest);
    }
    for (const guest of this.guests.values()) if (!guest.running) await this.wiring.tidy(guest).catch(() => undefined);
    this.changed = changed;
    this.poller = setInterval(() => void this.poll(), POLL_MS);
    return this.inventory();
  }

  inventory(): VmState[] {
    return Array.from(this.guests.values(), ({ state }) => state);
  }

  listDisks(): Promise<Inventory['disks']> {
    return this.disks.list();
  }

  examine(): Promise<Finding[]> {
    return examineHost(this.options.dataFolder, this.options.accelerator);
  }

  async create(plan: VmPlan): Promise<VmState> {
    const known = this.guests.get(plan.id);
    if (known) return known.state;
    this.making.set(plan.id, plan);
    return this.make(plan).finally(() => this.making.delete(plan.id));
  }

  private async make(plan: VmPlan): Promise<VmState> {
    const { id, deployment, boots, disk, launch } = plan;
    const taps = await this.wiring.design(plan);
    const folder = join(this.vmsFolder, id);
    const token = randomBytes(16).toString('hex');
    const guest = await Guest.begin(id, folder, {
      token,
      taps,
      deployment,
      boots,
      disk: disk?.id ?? null,
      stopTimeoutMs: launch.stopTimeoutMs,
    });
    const [base, guestData] = await Promise.all([
      this.images.pathOf(launch.image),
      fetchGuestData(this.supplies, launch.guestData),
    ]);
    await this.building(async () => {
      // The overlay is as large as the VM type says, which is how the root disk grows past the image.
      await run(
        'qemu-img',
        ['create', '-q', '-f', 'qcow2', '-F', launch.image.format, '-b', base, ROOT_FILE, `${launch.size.disk}M`],
        folder,
      );
      const hook = bootHook(plan, token, await this.authority.publicKey());
      await writeSeed(folder, plan, { ...guestData, host: this.facts.name, bootHook: hook, taps });
    });
    await guest.note({ phase: 'off' });
    this.guests.set(id, guest);
    return guest.state;
  }

  async start(plan: VmPlan): Promise<VmState> {
    const guest = this.guests.get(plan.id) ?? bug(`no VM ${plan.id} to start`);
    const { disk } = plan;
    if (!guest.running) {
      const made = disk !== null && (await this.disks.prepare(disk));
      try {
        await this.building(() =>
          guest.launch(
            qemuArguments(plan, this.options.accelerator, disk && this.disks.pathOf(disk.id), {
              linked: guest.record.token !== null,
              taps: guest.record.taps,
            }),
          ),
        );
      } catch (error) {
        // No guest has seen this file, and the scheduler is about to forget it.
        if (made && guest.state.status !== 'running') await this.disks.remove(disk.id);
        throw error;
      }
    }
    // It has started, and has to be reported so. Without its network it is never healthy, and goes the ordinary way.
    return (
      (await this.watch(plan).catch((error: unknown) => ({ ...guest.state, detail: messageOf(error) }))) ?? guest.state
    );
  }

  async watch(plan: VmPlan): Promise<VmState | null> {
    const { id, launch } = plan;
    const guest = this.guests.get(id);
    if (!guest?.running) return guest?.state ?? null;
    if (guest.record.stopTimeoutMs !== launch.stopTimeoutMs) await guest.note({ stopTimeoutMs: launch.stopTimeoutMs });
    await guest.listen(() => this.changed(guest.state));
    const { forwards, probes } = await this.wiring.connect(guest, plan);
    guest.watch(launch.check, forwards, probes, () => this.changed(guest.state));
    return guest.state;
  }

  async stop(id: string, parting?: Parting): Promise<VmState | null> {
    const guest = this.guests.get(id);
    await guest?.shutDown(parting);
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
    if (guest?.record.disk) await this.disks.discardDraft(guest.record.disk);
    await orIfAbsent(rm(join(this.vmsFolder, id), { recursive: true }), undefined);
    this.guests.delete(id);
  }

  readonly cpuMs = async (id: string): Promise<number | null> => (await this.guests.get(id)?.cpuMs()) ?? null;

  setNames(names: Names): Promise<void> {
    return this.wiring.setNames(names);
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
      // A map's iterator also reaches those that are added meanwhile.
      for (const guest of this.guests.values()) if (await restsOn(guest, sum)) return true;
      return isMaking(sum);
    });
  }

  deleteDisk(id: string): Promise<void> {
    return this.disks.remove(id);
  }

  async console(id: string): Promise<string> {
    const guest = this.guests.get(id);
    const live = guest ? await readConsole(guest.folder) : '';
    // Looked for second, since the VM may be removed in between.
    const text = (await orIfAbsent(readFile(join(this.consolesFolder, id), 'utf8'), null)) ?? (guest && live);
    if (text === undefined) throw new Refused(`${this.facts.name} has no VM ${id}.`);
    return text;
  }

  async close(): Promise<void> {
    clearInterval(this.poller);
    await Promise.all(Array.from(this.guests.values(), (guest) => guest.close()));
  }

  private async poll(): Promise<void> {
    void this.wiring.keepResolver().catch(() => undefined);
    for (const guest of this.guests.values()) {
      // A fault here is one of the moment, such as a folder that is being removed. The next poll looks again.
      if (await guest.exited().catch(() => false)) {
        this.changed(guest.state);
        await this.wiring.tidy(guest).catch(() => undefined);
      }
      if (guest.running) await trimConsole(guest.folder).catch(() => undefined);
    }
  }
}
