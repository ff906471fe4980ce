import { type Body, type Fate, ifLocal } from '@billet/contracts';
import { letGo } from '../gate/gate';
import type { ReconcileContext } from '../reconcile/context';
import { noteSilence } from '../migration/observations';
import { undecidedMigrationOf } from '../state/migration';
import { isBarred, isLost, isUnknown, removalOf, type Vm } from '../state/vm';

/**
 * A bulletin that writes a host off is ignored if the host was heard this recently: the two messages may have crossed.
 */
const CROSSING_MS = 5000;

export function writeOff(context: ReconcileContext, vm: Vm, fate: Fate, hostBarred = false): void {
  // A VM that was migrating may run on the other host.
  if (!isUnknown(vm) || undecidedMigrationOf(vm)) return;
  const cleared = removalOf(vm) !== null;
  // A VM with a local disk waits for its host, since no other host can run it, unless the disk is being restored.
  const needsHost = ifLocal(vm.disk) !== null && vm.instance.attach?.kind !== 'snapshot';
  const dead = fate === 'forgotten' || (fate === 'fenced' && (cleared || !needsHost));
  const pooled = vm.disk?.pool !== undefined;
  const barred = pooled && hostBarred && !cleared;
  if (dead || (!isLost(vm) && (pooled || !cleared)) || (barred && !isBarred(vm)))
    context.recordOnVm(vm, { type: 'VmLost', vm: vm.id, fate: dead ? fate : 'lost', ...(barred && { barred }) });
  if (!dead) return;
  if (!cleared) letGo(context, vm, 'heal');
  context.recordOnVm(vm, { type: 'VmGone', vm: vm.id });
}

/** Acts on the scheduler's bulletin: whether healing is on, and which hosts are lost, fenced or forgotten. */
export class LostHosts {
  private readonly heardAt = new Map<string, number>();

  heard(host: string, now: number): void {
    this.heardAt.set(host, now);
  }

  takeBulletin(context: ReconcileContext, { healing, writtenOff }: Body<'bulletin'>): void {
    if (healing !== context.state.healing) {
      context.record({ type: 'HealingSwitched', on: healing });
      context.workQueue.touchAll();
    }
    for (const { name, fate, barred } of writtenOff) {
      if (context.now - (this.heardAt.get(name) ?? -Infinity) < CROSSING_MS) continue;
      noteSilence(context, name, fate);
      for (const vm of context.state.hosts.get(name) ?? []) writeOff(context, vm, fate, barred);
    }
  }
}
