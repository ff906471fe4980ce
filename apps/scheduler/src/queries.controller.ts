import type { Bus } from '@billet/bus';
import type { Query, Reply } from '@billet/contracts';
import { ChoiceFinder, copyOfFleet, diskViews, healingView, hostViews, planConsolidation } from '@billet/fleet';
import { BUS, eventsOf, OnQuery, taskReply, tasksOf } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

@Controller()
export class QueriesController {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(FleetOwner) private readonly fleet: FleetOwner,
  ) {}

  @OnQuery('catalog')
  catalog(): Promise<Reply<'catalog'>> {
    return this.fleet.read(({ config, images }) => ({ cloudConfig: config, images: [...images] }));
  }

  @OnQuery('hosts')
  hosts(): Promise<Reply<'hosts'>> {
    return this.fleet.read(hostViews);
  }

  @OnQuery('stragglers')
  stragglers({ id }: Query<'stragglers'>): Promise<Reply<'stragglers'>> {
    return this.fleet.read((fleet, core) => core.drains.stragglers(fleet, id));
  }

  @OnQuery('consolidation')
  async consolidation({ spare }: Query<'consolidation'>): Promise<Reply<'consolidation'>> {
    const immovable = (await this.bus.ask('budgets', {})).filter(({ never }) => never);
    return this.fleet.read((fleet) => planConsolidation(fleet, immovable, spare));
  }

  @OnQuery('healing')
  healing(): Promise<Reply<'healing'>> {
    return this.fleet.read(healingView);
  }

  @OnQuery('disks')
  disks(): Promise<Reply<'disks'>> {
    return this.fleet.read(diskViews);
  }

  @OnQuery('fleetCopy')
  copy(): Promise<Reply<'fleetCopy'>> {
    return this.fleet.read(copyOfFleet);
  }

  @OnQuery('choices')
  async choices({ vms }: Query<'choices'>): Promise<Reply<'choices'>> {
    const finder = new ChoiceFinder(new Set(vms));
    await this.fleet.stream.each(0, (event) => {
      finder.take(event);
      return !finder.done;
    });
    return finder.found;
  }

  @OnQuery('fleetTasks')
  tasks({ limit }: Query<'fleetTasks'>): Promise<Reply<'fleetTasks'>> {
    return tasksOf(this.fleet, limit);
  }

  @OnQuery('fleetTask')
  task(query: Query<'fleetTask'>): Promise<Reply<'fleetTask'>> {
    return taskReply(this.fleet, query);
  }

  @OnQuery('fleetEvents')
  events(query: Query<'fleetEvents'>): Promise<Reply<'fleetEvents'>> {
    return eventsOf(this.fleet, query);
  }
}
