import type { Query, Reply } from '@billet/contracts';
import { ChoiceFinder, copyOfFleet, diskViews, healingView, hostViews } from '@billet/fleet';
import { eventsOf, OnQuery, taskReply, tasksOf } from '@billet/service';
import { Controller, Inject } from '@nestjs/common';
import { FleetOwner } from './fleet-owner';

@Controller()
export class QueriesController {
  constructor(@Inject(FleetOwner) private readonly fleet: FleetOwner) {}

  @OnQuery('catalog')
  catalog(): Promise<Reply<'catalog'>> {
    return this.fleet.read(({ config, images }) => ({ cloudConfig: config, images: [...images] }));
  }

  @OnQuery('hosts')
  hosts(): Promise<Reply<'hosts'>> {
    return this.fleet.read(hostViews);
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
