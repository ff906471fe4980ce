import type { Vm } from '../state/vm';
import { backoffMs } from './backoff';
import { isTolerated, sourceFor } from './released-spec';
import type { Instance } from '../state/state';
import type { ReconcileContext } from '../reconcile/context';

/* When an instance that has failed, or could not be evicted, has its next try. */

/**
 * News of free room brings a retry forward, to this share of the usual wait. A busy fleet has such news all the time.
 */
const SHARE_WITH_ROOM = 0.2;
/** After this long without an early retry, the next one is made at once again. */
const QUIET_MS = 5 * 60_000;

/** Whether the VM's request is one that the scheduler may hold back, until it has barred a host or measured a pool. */
export const awaitsPool = (vm: Vm | null): boolean =>
  vm?.life.phase === 'requested' && (vm.disk?.pool ?? vm.disk?.copyOf?.pool) !== undefined;

export function wantsRoom({ next, failure, retryAt, evictionBlock: block, migrations }: Instance): boolean {
  if (awaitsPool(next) || migrations.some(({ stage }) => stage.phase === 'requested')) return true;
  if (failure) return failure.code === 'unplaced' && retryAt !== null;
  return (
    block !== null && block.retryAt !== null && (block.failure.code === 'unplaced' || block.failure.code === 'floor')
  );
}

function isDue(context: ReconcileContext, instance: Instance, retryAt: number | null): boolean {
  const { offeredRoom, earlyTries } = context.workQueue;
  if (retryAt === null) return false;
  if (!offeredRoom.has(instance)) return context.reached(instance, retryAt);
  const last = earlyTries.get(instance);
  const { count, at } = last && context.now - last.at < QUIET_MS ? last : { count: 0, at: 0 };
  if (!context.reached(instance, Math.min(retryAt, at + backoffMs(count) * SHARE_WITH_ROOM))) return false;
  offeredRoom.delete(instance);
  earlyTries.set(instance, { count: count + 1, at: context.now });
  return true;
}

/** Retries the instance, or its eviction, if the time has come. Returns whether it recorded an event. */
export function retryIfDue(context: ReconcileContext, instance: Instance): boolean {
  const { id, retryAt, evictionBlock } = instance;
  // A tolerated instance with no good spec to go back to is retried only after the rollout.
  const postponed = isTolerated(context.state, instance) && sourceFor(context.state, instance) === 'current';
  if (!postponed && isDue(context, instance, retryAt))
    context.recordOn(instance, { type: 'InstanceRetried', instance: id });
  else if (isDue(context, instance, evictionBlock?.retryAt ?? null))
    context.recordOn(instance, { type: 'EvictionRetried', instance: id });
  else return false;
  return true;
}
