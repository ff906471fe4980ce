import { randomBytes, randomUUID } from 'node:crypto';
import type { Bus } from '@billet/bus';
import {
  DEPLOYMENT_STREAMS,
  type DeploymentEvent,
  deploymentStream,
  entry,
  messageOf,
  NotFound,
  PACE,
  readDeploymentEvent,
  Refused,
} from '@billet/contracts';
import {
  type Deployment,
  DeploymentCore,
  type DeploymentInput,
  emptyDeployment,
  evolveDeployment,
  type NewId,
} from '@billet/deployment';
import { BrokenStream, describeStream, type EventStore, Stream } from '@billet/event-store';
import {
  BUS,
  examineFaults,
  Freeze,
  LOG,
  type Logger,
  Metrics,
  WorkLoop,
  Replicas,
  STORE,
  StreamOwner,
  SelfChecks,
} from '@billet/service';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { UnknownDeployments } from './unknown-deployments';

export type DeploymentOwner = StreamOwner<Deployment, DeploymentEvent, DeploymentInput, DeploymentCore>;

export const newId: NewId = (kind) =>
  kind === 'instance'
    ? randomUUID()
    : kind === 'task'
      ? randomBytes(6).toString('hex')
      : `${kind}-${randomBytes(7).toString('hex')}`;

const deploymentIn = (stream: string): string[] =>
  stream.startsWith(DEPLOYMENT_STREAMS) ? [stream.slice(DEPLOYMENT_STREAMS.length)] : [];

/**
 * How often to list the store's deployments, to find one that another replica began just as its partition moved here.
 */
const SWEEP_MS = 5000;

/** One owner for each deployment's stream. Those in this replica's partitions lead. */
@Injectable()
export class Deployments implements OnModuleDestroy {
  readonly unknown = new UnknownDeployments();
  private readonly owners = new Map<string, DeploymentOwner>();
  private readonly sweep = new WorkLoop(async () => {
    await this.takeShare().catch((error: unknown) => this.log.warn(`cannot list deployments: ${messageOf(error)}`));
    return Date.now() + SWEEP_MS;
  });
  private closed = false;
  private isStoreEmpty = false;

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(LOG) private readonly log: Logger,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(Freeze) private readonly freeze: Freeze,
    @Inject(SelfChecks) selfChecks: SelfChecks,
  ) {
    selfChecks.add('store', () => Promise.resolve([...examineFaults(this.all()), ...this.unknown.examine()]), 'part');
    const rebalance = (): Promise<void> => this.takeShare().finally(() => this.sweep.nudge());
    replicas.onChange(rebalance);
    freeze.onThaw(rebalance);
  }

  async onModuleDestroy(): Promise<void> {
    this.closed = true;
    await this.sweep.stop();
    await Promise.all(Array.from(this.owners.values(), (owner) => owner.close()));
  }

  /** A deployment's owner, if this replica has opened it. */
  find(name: string): DeploymentOwner | undefined {
    return this.owners.get(name);
  }

  /** The owners that this replica has opened. */
  all(): Iterable<DeploymentOwner> {
    return this.owners.values();
  }

  /** The names of all deployments in the store, in order. Deleted ones are included, since their history remains. */
  async names(): Promise<string[]> {
    return (await this.store.streams()).flatMap(deploymentIn);
  }

  /** The deployment that has a task, if one does. */
  async withTask(id: string): Promise<string | null> {
    const streams = await this.store.streamsOfTask(id);
    if (streams.length > 1)
      throw new Refused(
        `There is a task ${id} on ${streams.map(describeStream).join(' and one on ')}. Name the deployment with -d, or see "billet tasks".`,
      );
    return streams.flatMap(deploymentIn)[0] ?? null;
  }

  /** A deployment's owner, even if another replica leads it or it has been deleted. */
  async lookUp(name: string): Promise<DeploymentOwner | undefined> {
    return this.owners.get(name) ?? ((await this.store.head(deploymentStream(name))) > 0 ? this.open(name) : undefined);
  }

  async known(name: string): Promise<DeploymentOwner> {
    const owner = await this.lookUp(name);
    // A first deploy that was refused leaves an owner with no events.
    return owner && (owner.currentState?.version || (await owner.stream.head())) ? owner : this.refuse(name);
  }

  async existing(name: string): Promise<DeploymentOwner> {
    const owner = await this.known(name);
    return (await owner.read(({ exists }) => exists)) ? owner : this.refuse(name);
  }

  /** Opens a deployment's owner. `isNew`: its stream was just seen to be empty. */
  open(name: string, isNew = false): DeploymentOwner {
    if (this.closed) throw new Error('The service is shutting down.');
    if (isNew) this.unknown.requireNone(name);
    return entry(this.owners, name, () => {
      const { bus, log, metrics } = this;
      const stream = new Stream(this.store, {
        name: deploymentStream(name),
        empty: () => emptyDeployment(name),
        evolve: evolveDeployment,
        read: readDeploymentEvent,
      });
      const open = (state: Deployment): DeploymentCore =>
        new DeploymentCore(state, PACE, newId, this.freeze.restoreState.epoch);
      const onStored = (events: readonly DeploymentEvent[]): void => {
        for (const event of events)
          if (event.type === 'MigrationMoved' && event.pauseMs !== null)
            metrics.pauseSeconds.observe(event.pauseMs / 1000);
      };
      const owner: DeploymentOwner = new StreamOwner({
        stream,
        deployment: name,
        open,
        onStored,
        isNew,
        bus,
        log,
        metrics,
      });
      owner.lead(this.isMine(name));
      return owner;
    });
  }

  /**
   * Asks the hosts for reports if the store has no deployments, since it may have been emptied. Their next regular ones
   * would be too late for a first deploy.
   */
  lookForUnknown(): void {
    if (this.isStoreEmpty) this.bus.publish({ kind: 'reportsWanted', body: {} });
  }

  private isMine(name: string): boolean {
    return !this.freeze.restoreState.frozen && this.replicas.owns(name);
  }

  /**
   * Takes the lead of this replica's partitions, and resolves once they are loaded. A broken deployment keeps retrying,
   * and holds up no other.
   */
  private async takeShare(): Promise<void> {
    for (const [name, owner] of this.owners) owner.lead(this.isMine(name));
    const names = await this.names();
    this.isStoreEmpty = names.length === 0;
    this.lookForUnknown();
    const mine = names.filter((name) => this.isMine(name)).map((name) => this.open(name));
    const load = (owner: DeploymentOwner): Promise<void> =>
      owner
        .read(() => undefined)
        .catch((error: unknown) => {
          if (!(error instanceof BrokenStream)) throw error;
        });
    await Promise.all(mine.filter((owner) => !owner.currentState && !owner.fault).map(load));
  }

  private refuse(name: string): never {
    throw new NotFound(`There is no deployment ${name}. "billet deployments" lists them.`);
  }
}
