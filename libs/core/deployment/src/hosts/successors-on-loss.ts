import { type ClaimRequest, ifLocal, type WhyDown, type Shape } from '@billet/contracts';
import { requestOf, shapeOf } from '../messaging/messages';
import { shouldRun } from '../state/instance-intent';
import type { Deployment, Instance } from '../state/state';
import { isUp, type Vm } from '../state/vm';

/* What healing would ask of the scheduler if a VM's host were lost, worked out without changing the state. */

/** Why the instance would not be healed on another host, whatever room there is. */
export function standingObstacleToHealing(state: Deployment, instance: Instance, fenced: boolean): WhyDown | null {
  const { heal } = instance.group.spec;
  if (ifLocal(instance.disk)) return { kind: 'local-disk' };
  if (heal === 'never') return { kind: 'heal-false' };
  if (!state.healing) return { kind: 'healing-off' };
  return !fenced && (heal === 'after-fence' || instance.staticIps.length > 0) ? { kind: 'needs-fence' } : null;
}

/** The VMs whose instances would be down if their host were lost. */
export const vmsToHeal = ({ instances }: Deployment): Vm[] =>
  [...instances.values()].flatMap((instance) =>
    instance.vm && isUp(instance.vm) && shouldRun(instance) ? instance.vm : [],
  );

/** The request for the VM's successor, on any other host. */
export function successorOnLoss(vm: Vm, fenced: boolean): { shape: Shape; request: ClaimRequest } {
  const successor: Vm = {
    ...vm,
    id: `${vm.id}-healed`,
    why: 'heal',
    leaves: vm.host,
    replaces: fenced ? null : { vm: vm.id, oldFirst: false },
    disk: vm.disk && { ...vm.disk, fresh: false, copyOf: null, snapshot: undefined },
  };
  const keeps = { size: vm.launch.size, addresses: [] };
  return { shape: shapeOf(vm), request: { ...requestOf(successor), avoid: [], keeps } };
}
