import { fleet } from './fixtures';
import type { World } from './world';

/* Things that happen to a world on the virtual clock, and looks at it. */

export const slowFleet = (hosts?: object[]) => {
  const quick = fleet(hosts);
  return { ...quick, images: quick.images.map((image) => ({ ...image, boot_ms: 10_000 })) };
};

export const statesIn = async (world: World) =>
  (await world.instances()).map(({ state, image }) => `${state} ${image}`);

export const hostUnder = async (world: World, index: number) =>
  world.rehearsal.hosts.get((await world.instances())[index]!.host!)!;

export const crashVm = async (world: World, index: number) =>
  (await hostUnder(world, index)).crashVm((await world.instances())[index]!.vm!);

export function powerOff(world: World, name: string) {
  const host = world.rehearsal.hosts.get(name)!;
  host.agent.kill();
  for (const { id } of host.machine.inventory()) host.crashVm(id);
}

/** What a fence command that works does. */
export function fence(world: World, name: string) {
  powerOff(world, name);
  world.rehearsal.scheduler.give({
    kind: 'fence',
    body: { host: name, since: world.fleet.hosts.get(name)!.since, error: null },
  });
}
