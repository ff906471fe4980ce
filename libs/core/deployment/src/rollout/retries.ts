import { backoffMs } from './backoff';
import { isSetAside, sourceFor } from './released-spec';
import type { Instance } from '../state/state';
import type { Turn } from '../reconcile/context';

/* When an instance that has failed, or could not be evicted, has its next try. */

/**
 * News of free room brings a retry forward, to this share of the usual wait. A busy fleet has such news all the time.
 */
const SHARE_WITH_ROOM = 0.2;
/** After this long without an early retry, the next one is made at once again. */
const QUIET_MS = 5 * 60_000;

export function wantsRoom({ failure, retryAt, evictionBlock: block }: Instance): boolean {
  if (failure) return failure.code === 'unplaced' && retryAt !== null;
  return (
    block !== null && block.retryAt !== null && (block.failure.code === 'unplaced' || block.failure.code === 'floor')
  );
}

function isDue(turn: Turn, instance: Instance, retryAt: number | null): boolean {
  const { offeredRoom, earlyTries } = turn.agenda;
  if (retryAt === null) return false;
  if (!offeredRoom.has(instance)) return turn.reached(instance, retryAt);
  const last = earlyTries.get(instance);
  const { count, at } = last && turn.now - last.at < QUIET_MS ? last : { count: 0, at: 0 };
  if (!turn.reached(instance, Math.min(retryAt, at + backoffMs(count) * SHARE_WITH_ROOM))) return false;
  offeredRoom.delete(instance);
  earlyTries.set(instance, { count: count + 1, at: turn.now });
  return true;
}

/** Retries the instance, or its eviction, if the time has come. Returns whether it recorded an event. */
export function retryIfDue(turn: Turn, instance: Instance): boolean {
  const { id, retryAt, evictionBlock } = instance;
  // A tolerated instance with no good spec to go back to is retried only after the rollout.
  const postponed = isSetAside(turn.state, instance) && sourceFor(turn.state, instance) === 'current';
  if (!postponed && isDue(turn, instance, retryAt)) turn.recordOn(instance, { type: 'InstanceRetried', instance: id });
  else if (isDue(turn, instance, evictionBlock?.retryAt ?? null))
    turn.recordOn(instance, { type: 'EvictionRetried', instance: id });
  else return false;
  return true;
}
