import { randomBytes, randomUUID } from 'node:crypto';
import type { Bus } from '@billet/bus';
import {
  byName,
  DEPLOYMENT_STREAMS,
  type DeploymentEvent,
  deploymentStream,
  entry,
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
import { type EventStore, Stream } from '@billet/event-store';
import { BUS, LOG, type Logger, STORE, StreamOwner } from '@billet/service';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';

export type DeploymentOwner = StreamOwner<Deployment, DeploymentEvent, DeploymentInput, DeploymentCore>;

const newId: NewId = (kind) =>
  kind === 'instance'
    ? randomUUID()
    : kind === 'task'
      ? randomBytes(6).toString('hex')
      : `${kind}-${randomBytes(7).toString('hex')}`;

/** One owner for each deployment's stream. */
@Injectable()
export class Deployments implements OnModuleInit, OnModuleDestroy {
  private readonly owners = new Map<string, DeploymentOwner>();

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(STORE) private readonly store: EventStore,
    @Inject(LOG) private readonly log: Logger,
  ) {}

  async onModuleInit(): Promise<void> {
    for (const stream of await this.store.streams()) {
      if (stream.startsWith(DEPLOYMENT_STREAMS))
        await this.open(stream.slice(DEPLOYMENT_STREAMS.length)).read(() => undefined);
    }
  }

  async onModuleDestroy(): Promise<void> {
    await Promise.all(Array.from(this.owners.values(), (owner) => owner.close()));
  }

  find(name: string): DeploymentOwner | undefined {
    return this.owners.get(name);
  }

  /** Those that were deleted too, since their history remains. */
  all(): Iterable<DeploymentOwner> {
    return this.owners.values();
  }

  /** The one named, which may since have been deleted, or else all, by name. */
  select(name: string | null): DeploymentOwner[] {
    if (name === null) return [...this.owners].sort(([a], [b]) => byName(a, b)).map(([, owner]) => owner);
    return [this.owners.get(name) ?? this.refuse(name)];
  }

  async existing(name: string): Promise<DeploymentOwner> {
    const owner = this.owners.get(name);
    return owner && (await owner.read(({ exists }) => exists)) ? owner : this.refuse(name);
  }

  open(name: string): DeploymentOwner {
    return entry(this.owners, name, () => {
      const model = {
        name: deploymentStream(name),
        empty: () => emptyDeployment(name),
        evolve: evolveDeployment,
        read: readDeploymentEvent,
      };
      const open = (state: Deployment): DeploymentCore => new DeploymentCore(state, PACE, newId);
      return new StreamOwner({
        stream: new Stream(this.store, model),
        deployment: name,
        open,
        bus: this.bus,
        log: this.log,
      });
    });
  }

  private refuse(name: string): never {
    throw new Refused(`There is no deployment ${name}. "billet deployments" lists them.`);
  }
}
