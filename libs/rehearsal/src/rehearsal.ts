import {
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
import { type Fleet, FleetCore, type FleetInput } from '@billet/fleet';
import { HealthCore, type HealthInput } from '@billet/health';
import type { SimulatedMachine } from '@billet/host';
import { Actor } from './actor';
import { Clock } from './clock';
import { SimulatedHost } from './simulated-host';

export interface RehearsalOptions {
  readonly now: number;
  readonly pace: Pace;
  readonly fleet: Fleet;
  /** Goes into the ids that it makes, to keep them apart from those in a state that it was given. */
  readonly name: string;
  /** The delay of each copy of a notice that arrives: none for a loss, two for a duplicate. Without it, all is instant. */
  readonly network?: (notice: Notice) => readonly number[];
  /** Told of events when a service would have stored them. */
  readonly onDeploymentEvents?: (name: string, events: readonly Recorded<DeploymentEvent>[]) => void;
  readonly onFleetEvents?: (events: readonly Recorded<FleetEvent>[]) => void;
}

type Conductor = Actor<DeploymentInput, Decision<DeploymentEvent>, DeploymentCore>;

/** The cores of all services, together on a virtual clock. `billet plan` is this, and so is the simulation test. */
export class Rehearsal {
  readonly clock: Clock;
  readonly scheduler: Actor<FleetInput, Decision<FleetEvent>, FleetCore>;
  readonly health: Actor<HealthInput, { notices: Notice[] }, HealthCore>;
  readonly conductors = new Map<string, Conductor>();
  readonly hosts = new Map<string, SimulatedHost>();
  /** Stand-ins for balancers, which answer through `send`. */
  readonly listeners = new Set<(notice: Notice<'endpoints'>) => void>();
  /** What each deployment last said of drains. The scheduler forgets that once a drain has ended. */
  readonly drainStatuses = new Map<string, DrainStatus>();
  private ids = 0;

  constructor(private readonly options: RehearsalOptions) {
    const { now, pace, fleet, onFleetEvents } = options;
    this.clock = new Clock(now);
    this.scheduler = new Actor(this.clock, new FleetCore(fleet, pace), ({ events, notices }: Decision<FleetEvent>) => {
      onFleetEvents?.(events);
      notices.forEach(this.send);
    });
    this.health = new Actor(this.clock, new HealthCore(pace), ({ notices }: { notices: Notice[] }) =>
      notices.forEach(this.send),
    );
  }

  addHost(facts: HostFacts, machine: SimulatedMachine): SimulatedHost {
    const host = new SimulatedHost(facts, machine, this.clock, this.options.pace, this.send);
    this.hosts.set(facts.name, host);
    return host;
  }

  coreFor(state: Deployment): DeploymentCore {
    return new DeploymentCore(state, this.options.pace, this.newId);
  }

  conductor(name: string, state?: Deployment): Conductor {
    const act = ({ events, notices }: Decision<DeploymentEvent>): void => {
      const core = this.conductors.get(name)?.core;
      this.options.onDeploymentEvents?.(name, events);
      // One that was replaced while it stored its events has crashed before it could publish.
      if (core === this.conductors.get(name)?.core) notices.forEach(this.send);
    };
    return entry(this.conductors, name, () => new Actor(this.clock, this.coreFor(state ?? emptyDeployment(name)), act));
  }

  private readonly newId: NewId = (kind) => `${kind}-${this.options.name}-${++this.ids}`;

  readonly send = (notice: Notice): void => {
    const { network } = this.options;
    if (!network) return this.deliver(notice);
    for (const delay of network(notice)) this.clock.at(this.clock.now + delay, () => this.deliver(notice));
  };

  private deliver(notice: Notice): void {
    switch (notice.kind) {
      case 'drainStatus':
        this.drainStatuses.set(notice.body.deployment, notice.body);
        return this.scheduler.give(notice);
      case 'ask':
      case 'diskDeleted':
        return this.scheduler.give(notice);
      case 'orders':
      case 'deleteDisk':
        return this.hosts.get(notice.body.host)?.agent.give(notice);
      case 'heartbeat':
      case 'roll':
      case 'verdictsRecorded':
        return this.health.give(notice);
      case 'report':
        this.conductors.get(notice.body.deployment)?.give(notice);
        return this.health.give(notice);
      case 'answer':
      case 'applied':
      case 'load':
      case 'verdicts':
        return this.conductors.get(notice.body.deployment)?.give(notice);
      case 'hello':
      case 'hostVerdicts':
      case 'room':
      case 'bulletin':
      case 'balancerHello':
        if (notice.kind === 'hostVerdicts') this.scheduler.give(notice);
        for (const conductor of this.conductors.values()) {
          if (concerns(notice, conductor.core.state)) conductor.give(notice);
        }
        return;
      case 'endpoints':
        return this.listeners.forEach((listen) => listen(notice));
      case 'names':
      case 'keptImages':
      case 'task':
        return;
    }
  }
}
