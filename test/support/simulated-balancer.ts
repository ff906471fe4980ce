import { BalancerCore, type Server, type ServerRef } from '@billet/balancing';
import { PACE } from '@billet/contracts';
import type { World } from './world';

/** The real balancer's logic on the virtual clock, over a proxy in which every server always has a request open. */
export class SimulatedBalancer {
  alive = true;
  /** The VMs that get traffic, each time that changes. */
  readonly served: string[][] = [];
  /** When each VM's last request ends. */
  readonly busyUntil = new Map<string, number>();
  private core: BalancerCore;
  private servers: Omit<Server, 'open'>[] = [];

  constructor(
    private readonly world: World,
    private readonly name = 'lb1',
    private readonly requestMs = 3000,
  ) {
    this.core = new BalancerCore(name, PACE);
    world.rehearsal.listeners.add(({ body }) => this.alive && this.core.take(body));
    this.turn();
  }

  restart() {
    this.alive = true;
    this.core = new BalancerCore(this.name, PACE);
  }

  /** VMs that were stopped while they still had a request. */
  cutOff() {
    return this.world.entries
      .filter(({ action, vm, time }) => action === 'stop' && time < (this.busyUntil.get(vm) ?? 0))
      .map(({ vm }) => vm);
  }

  private turn() {
    const { now, rehearsal } = this.world;
    const vmOf = ({ name }: ServerRef) => name.split(':')[1]!;
    rehearsal.clock.at(now + this.requestMs / 3, () => this.turn());
    for (const server of this.servers) if (server.enabled) this.busyUntil.set(vmOf(server), now + this.requestMs);
    if (!this.alive) return;
    const servers = this.servers.map((one) => ({ ...one, open: Number(now < (this.busyUntil.get(vmOf(one)) ?? 0)) }));
    const { changes, notices } = this.core.decide({ backends: new Set(['shop']), servers }, null, now);
    notices.forEach(rehearsal.send);
    const among = (refs: ServerRef[], { name }: ServerRef) => refs.some((one) => one.name === name);
    this.servers = [...this.servers, ...changes.add.map((one) => ({ ...one, enabled: false }))]
      .filter((one) => !among(changes.remove, one))
      .map((one) => ({ ...one, enabled: (one.enabled || among(changes.enable, one)) && !among(changes.disable, one) }));
    if (changes.enable.length + changes.disable.length > 0)
      this.served.push(
        this.servers
          .filter(({ enabled }) => enabled)
          .map(vmOf)
          .sort(),
      );
  }
}
