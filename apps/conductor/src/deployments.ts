import { randomBytes, randomUUID } from 'node:crypto';
import { newTaskId } from '@billet/bus';
import type { Bus } from '@billet/bus';
import {
  deploymentOfStream,
  type DeploymentEvent,
  deploymentStream,
  entry,
  messageOf,
  NotFound,
  PACE,
  Refused,
} from '@billet/contracts';
import { type Deployment, DeploymentCore, type DeploymentInput, deploymentModel, type NewId } from '@billet/deployment';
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
import { History } from '@billet/workers';
import { Inject, Injectable, type OnModuleDestroy } from '@nestjs/common';
import { type Deleted, DeletedDeployments, isFinished } from './deleted-deployments';
import { UnknownDeployments } from './unknown-deployments';

export type DeploymentOwner = StreamOwner<Deployment, DeploymentEvent, DeploymentInput, DeploymentCore>;

export const newId: NewId = (kind) =>
  kind === 'instance' ? randomUUID() : kind === 'task' ? newTaskId() : `${kind}-${randomBytes(7).toString('hex')}`;

/**
 * How often to list the store's deployments, to find one that another replica began just as its partition moved here.
 */
const SWEEP_MS = 5000;

/** How often to read which deployments other replicas have marked as deleted. */
const MARKS_MS = 60_000;
/** How long the owner of a deleted deployment is kept after it was last asked for. */
const LINGER_MS = 10_000;

/** One owner for each deployment's stream, unless it is deleted. Those in this replica's partitions lead. */
@Injectable()
export class Deployments implements OnModuleDestroy {
  readonly unknown = new UnknownDeployments();
  private readonly owners = new Map<string, DeploymentOwner>();
  private readonly askedAt = new Map<string, number>();
  private readonly deleted: DeletedDeployments;
  private marksReadAt = -Infinity;
  private readonly sweep = new WorkLoop(async () => {
    await this.letGoOfDeleted()
      .then(() => this.takeShare())
      .catch((error: unknown) => this.log.warn(`cannot list deployments: ${messageOf(error)}`));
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
    @Inject(History) private readonly history: History,
    @Inject(SelfChecks) selfChecks: SelfChecks,
  ) {
    this.deleted = new DeletedDeployments(store);
    selfChecks.add('store', () => Promise.resolve([...examineFaults(this.all()), ...this.unknown.examine()]), 'part');
    const rebalance = (): Promise<void> => {
      this.marksReadAt = -Infinity;
      return this.takeShare().finally(() => this.sweep.nudge());
    };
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
    return (await this.store.streams()).flatMap((stream) => deploymentOfStream(stream) ?? []);
  }

  /** The same names, or those of them that are `among` some, with the ones that are marked as deleted set apart. */
  async list(among?: readonly string[]): Promise<{ live: string[]; deleted: Deleted[] }> {
    const wanted = among && new Set(among);
    const [live, deleted]: [string[], Deleted[]] = [[], []];
    for (const [stream, head] of await this.store.heads(false)) {
      const name = deploymentOfStream(stream);
      if (name === null || wanted?.has(name) === false) continue;
      const mark = this.deleted.markOf(name, head);
      if (mark) deleted.push(mark);
      else live.push(name);
    }
    return { live: live.sort(), deleted };
  }

  /** The owner of a deployment that a drain or a balancer still names, even if it is marked as deleted. */
  wake(name: string): DeploymentOwner | undefined {
    return this.deleted.has(name) && this.isMine(name) ? this.open(name) : undefined;
  }

  /** The deployment that has a task, if one does. */
  async withTask(id: string): Promise<string | null> {
    const streams = await this.store.streamsOfTask(id);
    if (streams.length > 1)
      throw new Refused(
        `There is a task ${id} on ${streams.map(describeStream).join(' and one on ')}. Name the deployment with -d, or see "billet tasks".`,
      );
    return streams.flatMap((stream) => deploymentOfStream(stream) ?? [])[0] ?? null;
  }

  /** A deployment's owner, even if another replica leads it or it has been deleted. */
  async lookUp(name: string): Promise<DeploymentOwner | undefined> {
    return this.owners.has(name) || (await this.store.head(deploymentStream(name))) > 0 ? this.open(name) : undefined;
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
    this.askedAt.set(name, Date.now());
    return entry(this.owners, name, () => {
      const { bus, log, metrics, history } = this;
      const stream = new Stream(this.store, deploymentModel(name));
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
        history,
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
    if (Date.now() - this.marksReadAt > MARKS_MS) {
      await this.deleted.reload();
      this.marksReadAt = Date.now();
    }
    const { live, deleted } = await this.list();
    this.isStoreEmpty = live.length + deleted.length === 0;
    this.lookForUnknown();
    for (const { name } of deleted) if (!this.isMine(name) && this.isUnused(name)) this.drop(name);
    const mine = live.filter((name) => this.isMine(name)).map((name) => this.owners.get(name) ?? this.open(name));
    const load = (owner: DeploymentOwner): Promise<void> =>
      owner
        .read(() => undefined)
        .catch((error: unknown) => {
          if (!(error instanceof BrokenStream)) throw error;
        });
    await Promise.all(mine.filter((owner) => !owner.currentState && !owner.fault).map(load));
  }

  /** Marks the deleted deployments that this replica leads, and frees their memory. */
  private async letGoOfDeleted(): Promise<void> {
    const now = Date.now();
    const letGo = async ([name, owner]: [string, DeploymentOwner]): Promise<void> => {
      if (owner.currentState?.exists) return this.deleted.unmark(name);
      if (!owner.currentState || !isFinished(owner.currentState, now) || !this.isUnused(name)) return;
      // The mark is made from a state that is wholly stored. If the stream grows meanwhile, the next sweep loads it again.
      await owner.read((state) => (isFinished(state, now) ? this.deleted.mark(state) : undefined));
      if (this.isUnused(name)) this.drop(name);
    };
    await Promise.allSettled(Array.from(this.owners, letGo));
  }

  private isUnused(name: string): boolean {
    return Date.now() - (this.askedAt.get(name) ?? Infinity) > LINGER_MS;
  }

  /** The owner is not closed, so that whoever still holds it gets an answer. */
  private drop(name: string): void {
    this.owners.get(name)?.lead(false);
    for (const map of [this.owners, this.askedAt]) map.delete(name);
  }

  private refuse(name: string): never {
    throw new NotFound(`There is no deployment ${name}. "billet deployments" lists them.`);
  }
}
