import { type Body, hollowed, type Query, Refused, type Reply } from '@billet/contracts';
import type { DiskExport } from '@billet/hypervisor';
import { OnNotice, OnQuery } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { HostAgents } from './host-agents';

@Controller()
export class AgentController {
  constructor(@Inject(HostAgents) private readonly agents: HostAgents) {}

  @OnNotice('orders')
  orders(body: Body<'orders'>): void {
    this.agents.deliver({ kind: 'orders', body });
  }

  @OnNotice('diskOrders')
  diskOrders(body: Body<'diskOrders'>): void {
    this.agents.deliver({ kind: 'diskOrders', body });
  }

  @OnNotice('deleteDisk')
  deleteDisk(body: Body<'deleteDisk'>): void {
    this.agents.deliver({ kind: 'deleteDisk', body });
  }

  @OnNotice('orderChanges')
  orderChanges(body: Body<'orderChanges'>): void {
    this.agents.deliver({ kind: 'orderChanges', body });
  }

  @OnNotice('bar')
  bar(body: Body<'bar'>): void {
    this.agents.deliver({ kind: 'bar', body });
  }

  @OnNotice('reportsWanted')
  reportsWanted(body: Body<'reportsWanted'>): void {
    this.agents.deliver({ kind: 'reportsWanted', body });
  }

  @OnNotice('names')
  async names(body: Body<'names'>): Promise<void> {
    await Promise.all(this.agents.hypervisors.map((one) => one.setNames(body)));
  }

  @OnNotice('keptImages')
  async keptImages({ sums }: Body<'keptImages'>): Promise<void> {
    await Promise.all(this.agents.hypervisors.map((one) => one.keepImages(sums)));
  }

  @OnQuery('console')
  async console({ host, vm }: Query<'console'>): Promise<Reply<'console'>> {
    return { text: await (await this.agents.hypervisorOf(host)).console(vm) };
  }

  @OnQuery('inventory')
  async inventory({ host, pool }: Query<'inventory'>): Promise<Reply<'inventory'>> {
    const hypervisor = await this.agents.hypervisorOf(host);
    const vms = hypervisor
      .inventory()
      .filter(({ id, deployment }) => deployment !== '' && !hypervisor.migrations.hasHandedOver(id))
      .map(({ id, deployment, status, boots, guest, forwards, hardware }) => {
        const plan = hypervisor.planOf(id);
        return {
          id,
          deployment,
          running: status === 'running',
          ...(plan && { details: { plan, boots, guest, forwards, hardware } }),
        };
      });
    return { vms, disks: await hypervisor.listDisks(pool), ceph: hypervisor.facts.ceph };
  }

  @OnQuery('imageChunk')
  async imageChunk({ host, sha256, index }: Query<'imageChunk'>): Promise<Reply<'imageChunk'>> {
    const chunk = await (await this.agents.hypervisorOf(host)).imageChunk(sha256, index);
    return { data: chunk?.length ? Buffer.from(hollowed(chunk)).toString('base64') : null };
  }

  @OnQuery('diskDigest')
  async digest({ host, disk }: Query<'diskDigest'>): Promise<Reply<'diskDigest'>> {
    return (await this.disksOf(host)).digest(disk);
  }

  @OnQuery('diskChunk')
  async chunk({ host, disk, index }: Query<'diskChunk'>): Promise<Reply<'diskChunk'>> {
    return { data: Buffer.from(await (await this.disksOf(host)).chunk(disk, index)).toString('base64') };
  }

  @OnQuery('exportFromHost')
  async exportChunk({ host, job, index }: Query<'exportFromHost'>): Promise<Reply<'exportFromHost'>> {
    return (await this.agents.hypervisorOf(host)).diskJobs.readExport(job, index);
  }

  @OnQuery('importToHost')
  async importChunk({ host, job, piece }: Query<'importToHost'>): Promise<Reply<'importToHost'>> {
    return (await this.agents.hypervisorOf(host)).diskJobs.writeImport(job, piece);
  }

  private async disksOf(host: string): Promise<DiskExport> {
    const { disks } = await this.agents.hypervisorOf(host);
    if (!disks) throw new Refused(`${host} is simulated, and its disks have no contents.`);
    return disks;
  }
}
