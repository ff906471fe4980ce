import {
  type Bar,
  type Decision,
  type DeploymentEvent,
  type DrainStatus,
  entry,
  type FleetEvent,
  type HostFacts,
  type Notice,
  type Pace,
  type Recorded,
} from '@billet/contracts';
import {
  concerns,
  type Deployment,
  DeploymentCore,
  type DeploymentInput,
  emptyDeployment,
  type NewId,
} from '@billet/deployment';
import { type BackupChore, barsDue, type Fleet, FleetCore, type FleetInput, unmeasuredPools } from '@billet/fleet';
import { HealthCore, type HealthInput } from '@billet/health';
import { SimulatedLinks, type SimulatedMachine } from '@billet/host';
import { Actor } from './actor';
import { Clock } from './clock';
import { SimulatedHost } from './simulated-host';

export interface RehearsalOptions {
  readonly now: number;
  readonly pace: Pace;
  readonly fleet: Fleet;
  /** A part of every id that the rehearsal makes, to keep them apart from those in the state that it was given. */
  readonly name: string;
  /**
   * The delay of each copy of a notice that arrives: no copy for a loss, two for a duplicate. If absent, delivery is
   * instant.
   */
  readonly network?: (notice: Notice) => readonly number[];
  /** Whether a deployment's conductor, a host, `scheduler` or `health-signal` is cut off from the bus. */
  readonly isCutOff?: (node: string) => boolean;
  /**
   * Called when a service would store events. If the callback replaces its core, as a crash does, it publishes nothing.
   */
  readonly onDeploymentEvents?: (name: string, events: readonly Recorded<DeploymentEvent>[], by: Conductor) => void;
  /** Stands in for the backup store. It returns why the chore failed, if it did. If absent, every chore succeeds. */
  readonly doChore?: (chore: BackupChore) => string | null;
  /** The same for Ceph, which sets or lifts the bar. */
  readonly doBar?: (bar: Bar) => string | null;
  readonly onFleetEvents?: (events: readonly Recorded<FleetEvent>[], by: Scheduler) => void;
}

export type Conductor = Actor<DeploymentInput, Decision<DeploymentEvent>, DeploymentCore>;
export type Scheduler = Actor<FleetInput, Decision<FleetEvent>, FleetCore>;

/** The cores of all services, together on a virtual clock. `billet plan` is this, and so is the simulation test. */
export class Rehearsal {
  readonly clock: Clock;
  readonly scheduler: Scheduler;
  readonly health: Actor<HealthInput, { notices: Notice[] }, HealthCore>;
  readonly conductors = new Map<string, Conductor>();
  /** Second replicas that believe that they own the work, and that receive all that the first does. */
  readonly rivals = { conductors: new Map<string, Conductor>(), schedulers: new Set<Scheduler>() };
  readonly hosts = new Map<string, SimulatedHost>();
  readonly links = new SimulatedLinks();
  /** Stand-ins for balancers, which answer through `send`. */
  readonly listeners = new Set<(notice: Notice<'endpoints'>) => void>();
  /** Each deployment's last drain status. The scheduler itself forgets them once a drain has ended. */
  readonly drainStatuses = new Map<string, DrainStatus>();
  private ids = 0;

  constructor(private readonly options: RehearsalOptions) {
    this.clock = new Clock(options.now);
    this.scheduler = this.newScheduler(options.fleet);
    this.health = new Actor(this.clock, new HealthCore(options.pace), ({ notices }: { notices: Notice[] }) =>
      notices.forEach((notice) => this.sendFrom('health-signal', notice)),
    );
  }

  addHost(facts: HostFacts, machine: SimulatedMachine): SimulatedHost {
    const send = (notice: Notice): void => this.sendFrom(facts.name, notice);
    const host = new SimulatedHost(facts, machine, this.clock, this.options.pace, send);
    this.hosts.set(facts.name, host);
    return host;
  }

  coreFor(state: Deployment): DeploymentCore {
    return new DeploymentCore(state, this.options.pace, this.newId);
  }

  conductor(name: string, state?: Deployment): Conductor {
    return entry(this.conductors, name, () => this.newConductor(state ?? emptyDeployment(name)));
  }

  newConductor(state: Deployment): Conductor {
    const { name } = state;
    const actor: Conductor = new Actor(
      this.clock,
      this.coreFor(state),
      ({ events, notices }: Decision<DeploymentEvent>) => {
        const { core } = actor;
        this.options.onDeploymentEvents?.(name, events, actor);
        if (core === actor.core) for (const notice of notices) this.sendFrom(name, notice);
      },
    );
    return actor;
  }

  newScheduler(fleet: Fleet): Scheduler {
    const actor: Scheduler = new Actor(
      this.clock,
      new FleetCore(fleet, this.options.pace),
      ({ events, notices }: Decision<FleetEvent>) => {
        const { core } = actor;
        this.options.onFleetEvents?.(events, actor);
        if (core === actor.core) for (const notice of notices) this.sendFrom('scheduler', notice);
      },
    );
    return actor;
  }

  private readonly newId: NewId = (kind) => `${kind}-${this.options.name}-${++this.ids}`;

  readonly send = (notice: Notice): void => {
    const { network } = this.options;
    if (!network) return this.deliver(notice);
    for (const delay of network(notice)) this.clock.at(this.clock.now + delay, () => this.deliver(notice));
  };

  private sendFrom(node: string, notice: Notice): void {
    if (this.reaches(node)) this.send(notice);
  }

  private reaches(node: string): boolean {
    return !this.options.isCutOff?.(node);
  }

  private toScheduler(input: FleetInput): void {
    if (this.reaches('scheduler')) this.scheduler.give(input);
    for (const rival of this.rivals.schedulers) rival.give(input);
  }

  private toConductor(name: string, input: DeploymentInput): void {
    if (this.reaches(name)) this.conductors.get(name)?.give(input);
    this.rivals.conductors.get(name)?.give(input);
  }

  private toHealth(input: HealthInput): void {
    if (this.reaches('health-signal')) this.health.give(input);
  }

  private doChores(scheduler: Scheduler): void {
    const { core } = scheduler;
    const { doChore, doBar } = this.options;
    for (const chore of core.chores())
      scheduler.give({ kind: 'chore', body: { chore, error: doChore?.(chore) ?? null } });
    for (const bar of barsDue(core.state)) scheduler.give({ kind: 'bar', body: { bar, error: doBar?.(bar) ?? null } });
    for (const pool of unmeasuredPools(core.state))
      scheduler.give({ kind: 'pool', body: { pool, room: { capacity: null } } });
  }

  private deliver(notice: Notice): void {
    switch (notice.kind) {
      case 'drainStatus':
        this.drainStatuses.set(notice.body.deployment, notice.body);
        return this.toScheduler(notice);
      case 'ask':
      case 'diskDeleted':
      case 'diskReport':
      case 'poolsClosed':
        return this.toScheduler(notice);
      case 'chores':
        for (const scheduler of [this.scheduler, ...this.rivals.schedulers])
          if (scheduler.running) this.doChores(scheduler);
        return;
      case 'orders':
      case 'orderChanges':
      case 'diskOrders':
      case 'bar':
      case 'deleteDisk':
        return this.reaches(notice.body.host) ? this.hosts.get(notice.body.host)?.agent.give(notice) : undefined;
      case 'heartbeat':
      case 'roll':
      case 'verdictsRecorded':
        return this.toHealth(notice);
      case 'report':
      case 'reportChanges':
        this.toConductor(notice.body.deployment, notice);
        return this.toHealth(notice);
      case 'answer':
      case 'applied':
      case 'load':
      case 'verdicts':
        return this.toConductor(notice.body.deployment, notice);
      case 'hello':
      case 'hostVerdicts':
      case 'room':
      case 'resendWanted':
      case 'bulletin':
      case 'balancerHello':
        if (notice.kind === 'hostVerdicts') this.toScheduler(notice);
        for (const [name, { core }] of this.conductors)
          if (concerns(notice, core.state)) this.toConductor(name, notice);
        return;
      case 'endpoints':
        return this.listeners.forEach((listen) => listen(notice));
      case 'names':
      case 'readings':
      case 'imageHeld':
      case 'keptImages':
      case 'reportsWanted':
      case 'replicasChanged':
      case 'task':
        return;
    }
  }
}
