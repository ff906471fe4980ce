import { hostname } from 'node:os';
import { type Body, type Reply, VERSION } from '@billet/contracts';
import type { EventStore } from '@billet/event-store';
import { Controller, Inject, Optional } from '@nestjs/common';
import { Replicas } from '../streams/replicas';
import { OnNotice, OnQuery } from '../routes';
import { HOSTS, STORE } from '../tokens';
import { SelfChecks } from './self-checks';

/** Answers the `status` query, in every service. */
@Controller()
export class StatusController {
  constructor(
    @Inject(Replicas) private readonly replicas: Replicas,
    @Inject(SelfChecks) private readonly selfChecks: SelfChecks,
    @Inject(HOSTS) private readonly hosts: string[],
    @Optional() @Inject(STORE) private readonly store?: EventStore,
  ) {}

  @OnQuery('status')
  async status({ examine }: { examine: boolean }): Promise<Reply<'status'>> {
    const { service, id: replica } = this.replicas;
    const head = { service, replica, machine: hostname(), version: VERSION, now: Date.now(), hosts: this.hosts };
    return {
      ...head,
      store_keys: (await this.store?.heldKeys?.()) ?? [],
      findings: examine ? await this.selfChecks.findings() : [],
    };
  }
}

/** Answers the other replicas, in a service whose replicas share their work. */
@Controller()
export class ReplicaController {
  constructor(
    @Inject(Replicas) private readonly replicas: Replicas,
    @Optional() @Inject(STORE) private readonly store?: EventStore,
  ) {}

  @OnQuery('replicaPing')
  ping(): Reply<'replicaPing'> {
    return { sees_store: this.store?.reachable };
  }

  @OnQuery('replicaPulse')
  pulse(): Reply<'replicaPulse'> {
    return {};
  }

  @OnNotice('replicasChanged')
  changed({ service }: Body<'replicasChanged'>): void {
    if (service === this.replicas.service) this.replicas.refresh();
  }
}
