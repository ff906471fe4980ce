import { randomUUID } from 'node:crypto';
import type { Bus } from '@billet/bus';
import { type Query, Refused, type Reply } from '@billet/contracts';
import { BUS, OnQuery } from '@billet/service';
import { Controller, Inject, type OnModuleDestroy } from '@nestjs/common';
import { HostAgents } from './host-agents';
import { Tunnels } from './tunnels';

/** How long a used task is remembered: longer than a conductor accepts it for. */
const REMEMBERED_MS = 600_000;

@Controller()
export class AccessController implements OnModuleDestroy {
  private readonly tunnels = new Tunnels();
  private readonly used = new Set<string>();

  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(HostAgents) private readonly agents: HostAgents,
  ) {}

  /** Opens a tunnel to a guest. Each needs a task of its own, so that every use leaves an event. */
  @OnQuery('tunnelOpen')
  async open({ host, deployment, task, publicKey }: Query<'tunnelOpen'>): Promise<Reply<'tunnelOpen'>> {
    const { access } = this.agents.get(host).equipment.hypervisor;
    if (!access) throw new Refused(`${host} is simulated, and its guests have no shell or console.`);
    const { vm, way, actor } = await this.bus.ask('accessGrant', { host, deployment, task });
    if (this.used.has(task)) throw new Refused(`Task ${task} has already been used.`);
    this.used.add(task);
    setTimeout(() => this.used.delete(task), REMEMBERED_MS).unref();
    if (way === 'ssh' && publicKey === null) throw new Refused('A shell needs a public key to vouch for.');
    const login = way === 'ssh' ? await access.certify(vm, publicKey ?? '', `${actor}, task ${task}`) : null;
    const tunnel = randomUUID();
    this.tunnels.add(tunnel, await access.connect(vm, way));
    return { tunnel, login };
  }

  @OnQuery('tunnelRead')
  read({ tunnel }: Query<'tunnelRead'>): Promise<Reply<'tunnelRead'>> {
    return this.tunnels.read(tunnel);
  }

  @OnQuery('tunnelWrite')
  async write({ tunnel, data }: Query<'tunnelWrite'>): Promise<Reply<'tunnelWrite'>> {
    await this.tunnels.write(tunnel, data);
    return {};
  }

  onModuleDestroy(): void {
    this.tunnels.closeAll();
  }
}
