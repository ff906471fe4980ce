import {
  type Body,
  bug,
  type Core,
  entry,
  type HostFacts,
  inPool,
  isOlder,
  type Notice,
  type ObservedDiskJob,
  type OrderChanges,
  type Orders,
  type Pace,
  type Stamp,
  takeAll,
  Ticker,
} from '@billet/contracts';
import { LocalBar } from './local-bar';
import { type DiskJobAction, LocalDiskJobs } from './local-disk-jobs';
import { LocalMigrations } from './local-migrations';
import type { DeploymentOnHost, LocalVm } from './local-vm';
import type { MigrationJob, MigrationSituation, MigrationState } from './migration';
import { isUnwanted, nextJob } from './next-job';
import { noteNews, takeReport } from './reports';
import { type Job, planOf, type VmPlan, type VmState } from './vm';

export type AgentInput =
  | Notice<'orders' | 'orderChanges' | 'diskOrders' | 'deleteDisk' | 'bar' | 'reportsWanted'>
  | { readonly kind: 'disk-job-changed'; readonly observed: ObservedDiskJob }
  | { readonly kind: 'done'; readonly job: Job; readonly state: VmState | null }
  | { readonly kind: 'failed'; readonly job: Job; readonly error: string }
  | { readonly kind: 'changed'; readonly state: VmState }
  | { readonly kind: 'migration-changed'; readonly state: MigrationState }
  | { readonly kind: 'migration-done'; readonly job: MigrationJob; readonly error: string | null }
  | { readonly kind: 'facts'; readonly facts: HostFacts };

export interface AgentOutcome {
  /** New stamps. They are written to disk before any job begins or any notice is sent. */
  readonly stamps: readonly (readonly [deployment: string, stamp: Stamp])[];
  readonly jobs: readonly Job[];
  readonly migrationJobs: readonly MigrationJob[];
  readonly diskJobActions: readonly DiskJobAction[];
  /** Jobs in progress that are no longer wanted. Each still has to be answered, as done or as failed. */
  readonly abandoned: readonly Job[];
  readonly notices: readonly Notice[];
}

const isPooled = ({ order }: LocalVm): boolean => (order?.vm.disk?.pool ?? order?.vm.disk?.copyOf?.pool) !== undefined;

function wantedOf(vm: LocalVm | undefined): MigrationSituation['wanted'] | null {
  if (vm?.job) return null;
  if (!vm?.order) return 'absent';
  const action = nextJob(vm)?.action;
  return action === undefined ? 'as-it-is' : action === 'watch' ? 'watched' : 'changed';
}

/** A compute-agent's decisions: it makes the hypervisor match the newest orders, and reports what is really there. */
export class AgentCore implements Core<AgentInput, AgentOutcome> {
  private readonly deployments = new Map<string, DeploymentOnHost>();
  private readonly vms = new Map<string, LocalVm>();
  private readonly deletingDisks = new Set<string>();
  private readonly dirty = new Set<LocalVm>();
  /** VMs whose stop or destroy failed. It is tried again at the next heartbeat. */
  private readonly stuck = new Set<LocalVm>();
  /** Jobs that have been abandoned, and not yet answered. */
  private readonly abandoning = new Set<Job>();
  /** The deployments that have a migration here. */
  private readonly migrating = new Set<DeploymentOnHost>();
  private readonly diskJobs = new LocalDiskJobs();
  private readonly bar = new LocalBar();
  private readonly toReport = new Set<DeploymentOnHost>();
  private readonly beat: Ticker;
  private readonly refresh: Ticker;
  private saidHello = false;
  private sequence = 0;

  constructor(
    private facts: HostFacts,
    private readonly run: string,
    pace: Pace,
    stamps: Iterable<readonly [string, Stamp]>,
    adopted: Iterable<VmState>,
    migrations: Iterable<MigrationState> = [],
  ) {
    this.beat = new Ticker(pace.heartbeatMs);
    this.refresh = new Ticker(pace.refreshMs);
    for (const [deployment, stamp] of stamps) this.deploymentOnHost(deployment).stamp = stamp;
    for (const state of adopted) this.local(this.deploymentOnHost(state.deployment), state.id).state = state;
    for (const state of migrations) this.takeMigration(state);
  }

  wakeAt(): number {
    return Math.min(this.beat.next, this.refresh.next);
  }

  decide(inputs: readonly AgentInput[], now: number): AgentOutcome {
    const host = this.facts.name;
    const stamps = new Map<string, Stamp>();
    const jobs: Job[] = [];
    const abandoned: Job[] = [];
    const notices: Notice[] = [];
    for (const input of inputs) {
      if (input.kind === 'orders') this.takeOrders(input.body, stamps);
      else if (input.kind === 'orderChanges') this.takeOrderChanges(input.body, stamps, notices);
      else if (input.kind === 'diskOrders') this.diskJobs.takeOrders(input.body);
      else if (input.kind === 'disk-job-changed') this.diskJobs.takeChange(input.observed);
      else if (input.kind === 'bar') this.takeBar(input.body);
      else if (input.kind === 'reportsWanted') this.reportAll();
      else if (input.kind === 'changed') this.takeChange(input.state);
      else if (input.kind === 'migration-changed') this.takeMigration(input.state);
      else if (input.kind === 'migration-done')
        this.touchMigration(input.job).migrations.takeResult(input.job, input.error);
      else if (input.kind === 'facts') this.takeFacts(input.facts);
      else if (input.kind === 'deleteDisk') {
        if (!this.deletingDisks.has(input.body.disk))
          jobs.push({ action: 'delete-disk', id: input.body.disk, ...inPool(input.body.pool) });
        this.deletingDisks.add(input.body.disk);
      } else if (input.job.action === 'delete-disk') {
        this.deletingDisks.delete(input.job.id);
        if (input.kind === 'done') notices.push({ kind: 'diskDeleted', body: { host, disk: input.job.id } });
      } else if (input.job.action === 'close-pools') this.bar.takeResult(input.kind === 'done');
      else this.takeResult(input);
    }
    const beat = this.beat.due(now);
    if (beat) {
      notices.push({ kind: 'heartbeat', body: { host, facts: this.facts, leaving: false } }, ...this.hello());
      for (const vm of takeAll(this.stuck)) this.dirty.add(vm);
      for (const { migrations } of this.migrating) migrations.retry();
      if (this.bar.isOn) this.keepBar(jobs, notices);
    }
    if (this.refresh.due(now)) this.reportAll();
    const migrationJobs = this.takeMigrationJobs();
    for (const vm of takeAll(this.dirty)) {
      noteNews(vm.owner, vm.id);
      if (vm.job && isUnwanted(vm.job, vm.order) && !this.abandoning.has(vm.job)) {
        this.abandoning.add(vm.job);
        abandoned.push(vm.job);
      }
      if (vm.job || this.stuck.has(vm) || !vm.owner.hasOrders) continue;
      vm.job = vm.owner.migrations.holds(vm.id, vm.order !== null) ? null : nextJob(vm);
      if (this.bar.isOn && isPooled(vm) && (vm.job?.action === 'create' || vm.job?.action === 'start')) vm.job = null;
      if (vm.job) jobs.push(vm.job);
      if (!vm.job || vm.job.action === 'watch') this.toReport.add(vm.owner);
    }
    for (const owner of takeAll(this.toReport))
      if (owner.hasOrders) notices.push(takeReport(owner, { host, run: this.run, sequence: ++this.sequence }));
    const diskJobs = this.diskJobs.takeObservations(beat);
    if (diskJobs.length > 0) notices.push({ kind: 'diskReport', body: { host, jobs: diskJobs } });
    return {
      stamps: [...stamps],
      jobs,
      migrationJobs,
      diskJobActions: this.diskJobs.takeActions(),
      abandoned,
      notices,
    };
  }

  /** The VMs that the host has orders for. */
  ordered(): VmPlan[] {
    return [...this.vms.values()].flatMap(({ order, owner }) =>
      order ? planOf(order.vm, order.launch, owner.deployment) : [],
    );
  }

  /** Whether the autoscaler wants the VM's load. */
  isMetered(vm: string): boolean {
    return this.vms.get(vm)?.order?.vm.metered ?? false;
  }

  deploymentOf(vm: string): string | undefined {
    return this.vms.get(vm)?.owner.deployment;
  }

  private deploymentOnHost(deployment: string): DeploymentOnHost {
    return entry(this.deployments, deployment, () => ({
      deployment,
      stamp: { epoch: 0, version: 0 },
      hasOrders: false,
      vms: new Map(),
      migrations: new LocalMigrations(deployment),
      takesChanges: false,
      news: 'all',
    }));
  }

  private local(owner: DeploymentOnHost, id: string): LocalVm {
    const vm = entry(this.vms, id, () => ({
      id,
      owner,
      order: null,
      state: null,
      job: null,
      error: null,
      watching: null,
    }));
    owner.vms.set(id, vm);
    return vm;
  }

  /** A change is sent at once, so that nothing more is placed on a host whose disk has filled. */
  private takeFacts(facts: HostFacts): void {
    if (facts !== this.facts) this.beat.next = 0;
    this.facts = facts;
  }

  /** The orders that a barred host has may be from before it was given up, so it waits for fresh ones. */
  private takeBar(body: Body<'bar'>): void {
    if (!this.bar.take(body)) return;
    this.beat.next = 0;
    for (const vm of [...this.vms.values()].filter(isPooled)) {
      this.dirty.add(vm);
      if (this.bar.isOn) vm.owner.hasOrders = false;
    }
  }

  /** Closes the pools once no QEMU is being started on one, and then says so until the bar is lifted. */
  private keepBar(jobs: Job[], notices: Notice[]): void {
    const pooled = [...this.vms.values()].filter(isPooled);
    const since = this.bar.closedFor;
    if (since !== null)
      notices.push({ kind: 'poolsClosed', body: { host: this.facts.name, since, vms: pooled.map(({ id }) => id) } });
    else if (!pooled.some(({ job }) => job?.action === 'start')) jobs.push(...this.bar.takeJobs());
  }

  private takeOrders(orders: Orders, stamps: Map<string, Stamp>): void {
    const { deployment, stamp } = orders;
    const owner = this.deploymentOnHost(deployment);
    if (isOlder(stamp, owner.stamp)) return;
    const repeat = !isOlder(owner.stamp, stamp);
    if (!repeat) stamps.set(deployment, stamp);
    owner.stamp = stamp;
    owner.hasOrders = true;
    owner.takesChanges = orders.takesChanges === true;
    owner.news = 'all';
    for (const vm of owner.vms.values()) vm.order = null;
    this.setOrders(owner, orders);
    owner.migrations.takeOrders(orders);
    if (owner.migrations.size > 0) this.migrating.add(owner);
    const startsWork = this.queueWork(owner.vms.values());
    // Orders that start work are answered when it is done. Repeated orders are answered at once, since the sender is
    // missing a report.
    if (repeat || !startsWork || owner.migrations.size > 0) this.toReport.add(owner);
  }

  private takeOrderChanges(changes: OrderChanges, stamps: Map<string, Stamp>, notices: Notice[]): void {
    const { host, deployment, stamp, since, gone, vms } = changes;
    const owner = this.deploymentOnHost(deployment);
    if (!isOlder(owner.stamp, stamp)) return;
    if (!owner.hasOrders || isOlder(owner.stamp, { ...stamp, version: since }) || owner.migrations.size > 0)
      return void notices.push({ kind: 'hello', body: { host, deployments: [deployment] } });
    stamps.set(deployment, (owner.stamp = stamp));
    const ids = [...gone, ...vms.map(({ id }) => id)];
    const named = (): LocalVm[] => ids.flatMap((id) => owner.vms.get(id) ?? []);
    for (const vm of named()) vm.order = null;
    this.setOrders(owner, changes);
    for (const id of ids) noteNews(owner, id);
    if (!this.queueWork(named())) this.toReport.add(owner);
  }

  private setOrders(owner: DeploymentOnHost, { launches, vms }: Pick<Orders, 'launches' | 'vms'>): void {
    for (const order of vms) {
      const launch = launches[order.launch];
      const vm = owner.vms.get(order.id) ?? this.local(owner, order.id);
      if (launch && vm.owner === owner) vm.order = { vm: order, launch };
      // A VM that failed to start again gets another chance once it has been told to be off.
      if (order.power === 'off' && vm.state?.boots) vm.error = null;
    }
  }

  /** Queues the VMs that do not match their orders, and returns whether there are any. */
  private queueWork(vms: Iterable<LocalVm>): boolean {
    const working = [...vms].filter((vm) => nextJob(vm) !== null || (vm.job && isUnwanted(vm.job, vm.order)));
    for (const vm of working) this.dirty.add(vm);
    return working.length > 0;
  }

  private reportAll(): void {
    for (const owner of this.deployments.values()) {
      owner.news = 'all';
      if (owner.vms.size + owner.migrations.size > 0) this.toReport.add(owner);
    }
  }

  private takeChange(state: VmState): void {
    const vm = this.vms.get(state.id);
    if (!vm) return;
    vm.state = state;
    this.dirty.add(vm);
  }

  /** Queues what a change in a migration bears on: its deployment's report, and its VM. */
  private touchMigration({ deployment, vm }: MigrationJob | MigrationState): DeploymentOnHost {
    const owner = this.deploymentOnHost(deployment);
    const local = owner.vms.get(vm);
    if (local) this.dirty.add(local);
    owner.news = 'all';
    this.migrating.add(owner);
    this.toReport.add(owner);
    return owner;
  }

  private takeMigration(state: MigrationState): void {
    const owner = this.deploymentOnHost(state.deployment);
    const vm = state.guest ? this.local(owner, state.vm) : owner.vms.get(state.vm);
    if (vm && !vm.job) vm.state = state.guest;
    // The VM may come back, and is then watched anew.
    if (vm && !state.guest) vm.watching = null;
    this.touchMigration(state).migrations.takeState(state);
  }

  private takeMigrationJobs(): MigrationJob[] {
    return [...this.migrating].flatMap((owner) => {
      const jobs = owner.hasOrders ? owner.migrations.takeJobs((vm) => wantedOf(owner.vms.get(vm))) : [];
      if (owner.migrations.size === 0) this.migrating.delete(owner);
      return jobs;
    });
  }

  private takeResult(result: Extract<AgentInput, { kind: 'done' | 'failed' }>): void {
    const { job } = result;
    const vm = this.vms.get(job.id) ?? bug(`a job for unknown VM ${job.id}`);
    vm.job = null;
    this.dirty.add(vm);
    const abandoned = this.abandoning.delete(job);
    if (result.kind === 'failed') {
      if (abandoned) return;
      if (job.action === 'create' || job.action === 'start') vm.error = result.error;
      else this.stuck.add(vm);
      return;
    }
    vm.state = result.state;
    if (job.action === 'start' || job.action === 'watch') vm.watching = job.plan;
    if (job.action !== 'destroy' || vm.order) return;
    for (const holder of [this.vms, vm.owner.vms]) holder.delete(vm.id);
    this.dirty.delete(vm);
    noteNews(vm.owner, vm.id);
    this.toReport.add(vm.owner);
  }

  /**
   * Asks the conductors for orders. It is sent at least once, since one may want VMs here that this host knows nothing
   * of.
   */
  private hello(): Notice[] {
    const waiting = [...this.deployments.values()].filter(
      ({ hasOrders, vms, migrations }) => !hasOrders && vms.size + migrations.size > 0,
    );
    if (this.saidHello && waiting.length === 0) return [];
    this.saidHello = true;
    return [
      { kind: 'hello', body: { host: this.facts.name, deployments: waiting.map(({ deployment }) => deployment) } },
    ];
  }
}
