import { type FleetPlan, ifLocal } from '@billet/contracts';
import { type Deployment, isLive, standingObstacleTo, type Vm } from '@billet/deployment';
import { describeObstacle } from '@billet/narration';

export type Way = Pick<FleetPlan['moves'][number], 'copy' | 'cannot_migrate'>;

/**
 * Call it before a rehearsal, and its result afterwards, to learn whether the VM has migrated, or why not. `asked`: the
 * command itself turns live migration on.
 */
export function followWay(state: Deployment, vm: Vm, asked = false): () => Way {
  const { host, launch, disk, instance } = vm;
  const standing = standingObstacleTo(vm);
  return () => {
    if (vm.host !== host && instance.vm === vm)
      return { copy: launch.size.ram + launch.size.disk + (ifLocal(disk)?.size ?? 0) };
    if (!asked && !isLive(state, instance)) return {};
    return { cannot_migrate: describeObstacle(standing ?? vm.migrationTries.obstacle ?? { kind: 'being-changed' }) };
  };
}
