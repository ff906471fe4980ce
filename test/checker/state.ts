import { byName, canonical, tally } from '@billet/contracts';
import { type Deployment, emptyDeployment, evolveDeployment, instanceViews } from '@billet/deployment';
import { diskViews, emptyFleet, evolveFleet, type Fleet, hostViews } from '@billet/fleet';
import { atEachStart, type Evidence } from './evidence';

/* Promises about what is stored, and about where it all ends up. */

function rebuild({ fleetEvents, deploymentEvents }: Evidence): { fleet: Fleet; deployments: Deployment[] } {
  const fleet = emptyFleet();
  for (const event of fleetEvents) evolveFleet(fleet, event);
  const deployments = Array.from(deploymentEvents, ([name, events]) => {
    const state = emptyDeployment(name);
    for (const event of events) evolveDeployment(state, event);
    return state;
  });
  return { fleet, deployments: deployments.sort((a, b) => byName(a.name, b.name)) };
}

export function mishandledCommands({ acknowledged, fleetEvents, deploymentEvents }: Evidence): string[] {
  const times = new Map<string, number>();
  for (const event of [...fleetEvents, ...[...deploymentEvents.values()].flat()]) {
    if (event.type === 'TaskAccepted') tally(times, event.id, 1);
  }
  return [...new Set([...acknowledged, ...times.keys()])]
    .filter((id) => times.get(id) !== 1)
    .map((id) => `command ${id} was applied ${times.get(id) ?? 0} times`);
}

const AT_REST = new Set(['running', 'stopped']);

export function strays(evidence: Evidence): string[] {
  const { fleet, deployments } = rebuild(evidence);
  const running = atEachStart(evidence.journal, () => undefined);
  const answers = (host: string | null): boolean => host === null || fleet.hosts.get(host)?.silent === false;
  const faults = [fleet, ...deployments].flatMap(({ openTasks }) =>
    Array.from(openTasks, ({ id }) => `task ${id} has not ended`),
  );

  const owned = new Set<string>();
  for (const state of deployments) {
    for (const { vm, leaving } of state.instances.values()) {
      for (const one of [vm, ...leaving.filter(({ parked }) => parked)]) if (one) owned.add(one.id);
    }
    for (const view of instanceViews(state)) {
      const instance = state.instances.get(view.name.slice(view.group.length + 1));
      // What Billet has given up on, and said so, has come to rest as well.
      const excused =
        instance?.failure != null ||
        (state.stalled && !instance?.provenLaunch) ||
        instance?.group.spec.heal === 'never' ||
        !state.healing;
      if (!answers(view.host)) continue;
      if (!AT_REST.has(view.state) && !excused) faults.push(`${state.name}/${view.name} is ${view.state}`);
      if (view.state === 'running' && !running.has(view.vm ?? ''))
        faults.push(`${view.name} is said to run, and does not`);
      if (view.state === 'stopped' && running.has(view.vm ?? ''))
        faults.push(`${view.name} is said to be stopped, and runs`);
      if (view.vm !== null && !fleet.claims.has(view.vm)) faults.push(`${view.vm} has no claim`);
    }
  }
  for (const { vm, host } of running.values())
    if (!owned.has(vm) && answers(host)) faults.push(`${vm} runs on ${host} for no instance`);
  for (const [vm, { grant }] of fleet.claims)
    if (!owned.has(vm) && answers(grant.host)) faults.push(`claim ${vm} is held for no instance`);
  const claimed = new Map<string, number>();
  for (const { grant, parked } of fleet.claims.values()) tally(claimed, grant.host, Number(!parked));
  for (const { name, vms } of fleet.hosts.values())
    if (vms !== (claimed.get(name) ?? 0))
      faults.push(`${name} has room booked for ${vms} VMs, and claims for ${claimed.get(name) ?? 0}`);
  return faults;
}

export function unrebuildable(evidence: Evidence): string[] {
  const { fleet, deployments } = rebuild(evidence);
  const rebuilt = { instances: deployments.flatMap(instanceViews), hosts: hostViews(fleet), disks: diskViews(fleet) };
  const sorted = (views: readonly object[]): string => canonical(views.map(canonical).sort());
  return (['instances', 'hosts', 'disks'] as const)
    .filter((kind) => sorted(rebuilt[kind]) !== sorted(evidence.live[kind]))
    .map((kind) => `the ${kind} rebuilt from events differ from the live ones`);
}
