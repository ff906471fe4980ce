import { bug, type HostFacts, type Inventory, type KeptPlan, NotFound, type Reading } from '@billet/contracts';
import { type Job, type SimulatedMachine, type VmPlan, type VmState, withDiskFull } from '@billet/host';
import { abortable } from '../abortable';
import type { DiskJobs, Hypervisor, Migrations, Simulation } from '../hypervisor';
import { SimulatedLoads } from './simulated-loads';

/** A simulated machine on the real clock. */
export class SimulatedHypervisor implements Hypervisor {
  /** Simulated disks have no contents to move. */
  readonly disks = null;
  readonly access = null;
  readonly migrations: Migrations = {
    adopt: (changed) => {
      const { migrations } = this.machine;
      migrations.changed = (state) => {
        changed(state);
        this.setTimer();
      };
      return migrations.list();
    },
    hasHandedOver: (id) =>
      this.machine.migrations.list().some(({ vm, observed }) => vm === id && observed?.phase === 'handed-over'),
    perform: (job) => new Promise((resolve) => resolve(this.machine.migrations.perform(job, Date.now()))),
  };
  readonly diskJobs: DiskJobs = {
    follow: (changed) => (this.machine.diskJobs.changed = changed),
    perform: (action) => {
      this.machine.diskJobs.perform(action, Date.now());
      this.setTimer();
    },
    // Both fail as soon as they begin, since a simulated disk has no contents.
    readExport: () => Promise.resolve(null),
    writeImport: () => Promise.resolve({ taken: false }),
  };
  readonly simulation: Simulation = {
    crash: (id) => this.announce(this.machine.crash(id, Date.now())),
    setHealth: (id, health) => this.announce(this.machine.setHealth(id, health, Date.now())),
    reboot: (id) => this.announce(this.machine.reboot(id, Date.now())),
    setDiskFull: (full) => {
      this.facts = withDiskFull(this.facts, full);
      for (const state of this.machine.setDiskFull(full, Date.now())) this.announce(state);
    },
    setLoad: (load) => this.loads.set(load),
    losePower: () => this.machine.losePower(Date.now()),
  };
  private changed: (state: VmState) => void = () => undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    public facts: HostFacts,
    private readonly machine: SimulatedMachine,
    private readonly loads: SimulatedLoads,
  ) {}

  adopt(changed: (state: VmState) => void): Promise<VmState[]> {
    this.changed = changed;
    this.setTimer();
    return Promise.resolve(this.inventory());
  }

  inventory(): VmState[] {
    return this.machine.inventory();
  }

  planOf(id: string): KeptPlan | null {
    return this.machine.planOf(id);
  }

  listDisks(pool?: string): Promise<Inventory['disks']> {
    return Promise.resolve(this.machine.listDisks(pool));
  }

  examine(): Promise<[]> {
    return Promise.resolve([]);
  }

  async create(plan: VmPlan, abandon?: AbortSignal): Promise<VmState> {
    return (await this.perform({ action: 'create', id: plan.id, plan }, abandon)) ?? bug('no VM after a create');
  }

  async start(plan: VmPlan, abandon?: AbortSignal): Promise<VmState> {
    return (await this.perform({ action: 'start', id: plan.id, plan }, abandon)) ?? bug('no VM after a start');
  }

  watch(plan: VmPlan): Promise<VmState | null> {
    return this.perform({ action: 'watch', id: plan.id, plan });
  }

  stop(id: string): Promise<VmState | null> {
    return this.perform({ action: 'stop', id });
  }

  async destroy(id: string): Promise<void> {
    await this.perform({ action: 'destroy', id });
  }

  async deleteDisk(id: string, pool?: string): Promise<void> {
    await this.perform({ action: 'delete-disk', id, pool });
  }

  async closePools(): Promise<void> {
    await this.perform({ action: 'close-pools', id: '' });
  }

  console(id: string): Promise<string> {
    const state = this.machine.inventory().find((one) => one.id === id);
    const said = this.machine.saidBy(id);
    if (said || (said === '' && !state)) return Promise.resolve(said);
    if (!state) return Promise.reject(new NotFound(`${this.facts.name} has no VM ${id}.`));
    return Promise.resolve(
      `${id} is a simulated guest, with no console. It is ${state.status}${state.detail === null ? '' : `: ${state.detail}`}.\n`,
    );
  }

  readings(ordered: () => readonly VmPlan[]): Promise<Reading[]> {
    if (this.loads.isEmpty) return Promise.resolve([]);
    const running = new Set(this.inventory().flatMap(({ id, status }) => (status === 'running' ? id : [])));
    return Promise.resolve(ordered().flatMap((plan) => (running.has(plan.id) ? this.loads.readingOf(plan) : [])));
  }

  /** A simulated host has no resolver and no image cache. */
  readonly setNames = (): Promise<void> => Promise.resolve();
  readonly imageChunk = (): Promise<null> => Promise.resolve(null);
  readonly keepImages = (): Promise<void> => Promise.resolve();

  close(): Promise<void> {
    this.machine.migrations.changed = () => undefined;
    this.machine.migrations.interrupt('its agent was stopped');
    this.machine.diskJobs.changed = () => undefined;
    this.machine.diskJobs.interrupt('its agent was stopped');
    clearTimeout(this.timer);
    return Promise.resolve();
  }

  private announce(state: VmState | null): boolean {
    if (state) this.changed(state);
    this.setTimer();
    return state !== null;
  }

  private perform(job: Job, abandon?: AbortSignal): Promise<VmState | null> {
    if (job.action === this.machine.hangsOn) return abortable(new Promise<never>(() => undefined), abandon);
    return new Promise((resolve) => {
      resolve(this.machine.perform(job, Date.now()));
      this.setTimer();
    });
  }

  private setTimer(): void {
    clearTimeout(this.timer);
    const at = this.machine.wakeAt();
    if (at === Infinity) return;
    this.timer = setTimeout(() => {
      this.machine.advance(Date.now()).forEach(this.changed);
      this.setTimer();
    }, at - Date.now());
  }
}
