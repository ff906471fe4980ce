import type { Obstacle } from '@billet/contracts';
import type { Eviction } from '../gate/evictions';
import { isStalled, undecidedMigrationOf } from '../state/migration';
import type { Deployment, Instance } from '../state/state';
import { serves, type Vm } from '../state/vm';

/* Whether a VM that has to leave its host does so by live migration. */

/** Whether the cloud config, the group or the command asks for live migration. A group's `false` is an obstacle. */
export const isLive = ({ migrationSettings }: Deployment, { group }: Instance, eviction?: Eviction | null): boolean =>
  migrationSettings.live || group.spec.liveMigration === true || eviction?.live === true;

/** Why the VM cannot migrate, whatever became of earlier tries. Whether a host can take it is the scheduler's to say. */
export function standingObstacleTo(vm: Vm): Obstacle | null {
  const earlier = undecidedMigrationOf(vm);
  if (vm.instance.group.spec.liveMigration === false) return { kind: 'forbidden' };
  if (!serves(vm) || (earlier && isStalled(earlier))) return { kind: 'not-serving' };
  return vm.hardware ? null : { kind: 'old-vm' };
}

export const obstacleTo = (vm: Vm): Obstacle | null => vm.migrationTries.obstacle ?? standingObstacleTo(vm);

/**
 * Whether the VM is to migrate rather than be replaced. One whose migration was cancelled, or is still undecided, is not
 * replaced either, so the gate gets it and refuses it.
 */
export function goesLive(state: Deployment, vm: Vm, eviction?: Eviction): boolean {
  if (eviction?.why === 'migrate' || undecidedMigrationOf(vm)) return true;
  if (!isLive(state, vm.instance, eviction)) return false;
  const obstacle = obstacleTo(vm);
  return obstacle === null || obstacle.kind === 'cancelled';
}

/** Whether the VM's disk can get the size that its group now has while the guest runs. */
export function canGrowLive(state: Deployment, vm: Vm): boolean {
  const { instance, disk, growth, hardware } = vm;
  const { persistentDisk, diskPool, liveMigration } = instance.group.spec;
  if (!(liveMigration ?? state.migrationSettings.live) || !hardware || !serves(vm)) return false;
  return disk !== null && disk.pool === diskPool && disk.size < persistentDisk && growth === null;
}
