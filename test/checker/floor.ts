import { type DeploymentEvent, entry, type Recorded } from '@billet/contracts';
import { emptyDeployment, evolveDeployment, floorOf } from '@billet/deployment';
import type { Evidence } from './evidence';

interface Exit {
  readonly at: number;
  readonly group: string;
  /** The lowest floor that the operator allowed between the decision and the stop. */
  floor: number;
}

/** For each time that a VM was told to stop, the floor that its group then had. */
function exitsOf(name: string, events: readonly Recorded<DeploymentEvent>[]): Map<string, Exit[]> {
  const state = emptyDeployment(name);
  const exits = new Map<string, Exit[]>();
  const open = new Map<string, Exit>();
  let held = new Map<string, number>();
  for (const event of events) {
    evolveDeployment(state, event);
    if (event.type === 'InstancesHeld' || event.type === 'GroupSeated' || event.type === 'InstanceFailed') {
      held = new Map(
        Array.from(state.groups, ([group, { instances }]) => [
          group,
          [...instances].filter(({ hold, retiring }) => hold !== 'none' && !retiring).length,
        ]),
      );
    }
    if (event.type === 'VmStopped' || event.type === 'VmGone') open.delete(event.vm);
    // It was out of reach, so whenever it does stop, the group has long been doing without it.
    if (event.type === 'VmStranded') for (const exit of exits.get(event.vm) ?? []) exit.floor = 0;
    if (event.type !== 'VmCleared' && event.type !== 'VmPowerOffOrdered') continue;
    const vm = state.vms.get(event.vm);
    if (!vm) continue;
    const { group, id } = vm.instance;
    const forced =
      [...state.openTasks].some(({ force, only }) => force && (only ?? id) === id) ||
      state.drains.get(vm.host ?? '')?.force;
    const updating = event.type === 'VmCleared' && (event.why === 'update' || event.why === 'rollback');
    const floor = forced ? 0 : floorOf(group.spec, group.count - (held.get(group.name) ?? 0), updating).floor;
    for (const other of open.values()) if (other.group === group.name) other.floor = Math.min(other.floor, floor);
    const exit = { at: event.at, group: group.name, floor };
    entry(exits, event.vm, () => []).push(exit);
    if (floor > 0) open.set(event.vm, exit);
  }
  return exits;
}

export function brokenFloors({ journal, deploymentEvents, blindMs }: Evidence): string[] {
  const faults: string[] = [];
  for (const [name, events] of deploymentEvents) {
    const exits = exitsOf(name, events);
    const groupOf = new Map(
      events.flatMap((event) =>
        event.type === 'InstanceAdded' || event.type === 'InstanceMigrated' ? [[event.instance, event.group]] : [],
      ),
    );
    const ready = new Map<string, { id: string; since: number; until: number }>();
    for (const { action, vm, instance, time, deployment } of journal) {
      if (deployment !== name) continue;
      const id = instance.slice(instance.indexOf('/') + 1);
      const known = ready.get(vm);
      if (action === 'ready') ready.set(vm, { id, since: time, until: Infinity });
      if (known && (action === 'crash' || action === 'unhealthy')) known.until = time;
      if (action !== 'stop' || known?.until !== Infinity) continue;
      ready.delete(vm);
      const exit = exits.get(vm)?.findLast(({ at }) => at <= time);
      if (!exit) faults.push(`${vm} was stopped without passing the gate`);
      // The conductor cannot have counted on a VM that it did not yet know to be healthy.
      if (!exit || known.since + blindMs >= exit.at) continue;
      const others = [...ready.values()].filter(
        (one) => groupOf.get(one.id) === groupOf.get(id) && one.until + blindMs >= exit.at,
      );
      const healthy = new Set(others.map((one) => one.id));
      if (healthy.size < exit.floor && !healthy.has(id)) {
        faults.push(
          `stopping ${vm} left ${name}/${exit.group} with ${healthy.size} healthy, under its floor of ${exit.floor}`,
        );
      }
    }
  }
  return faults;
}
