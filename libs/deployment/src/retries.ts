import { backoffMs } from './backoff';
import { isSetAside, sourceFor } from './released-spec';
import type { Instance } from './state';
import type { Turn } from './turn';

/* When an instance that has failed, or could not be evicted, has its next try. */

/** News of room cuts a wait down to this share of it. It does not end the wait, since a busy fleet has such news all the time. */
const SHARE_WITH_ROOM = 0.2;

export function wantsRoom({ failure, retryAt, evictionBlock: block }: Instance): boolean {
  if (failure) return failure.code === 'unplaced' && retryAt !== null;
  return (
    block !== null && block.retryAt !== null && (block.failure.code === 'unplaced' || block.failure.code === 'floor')
  );
}

/** `cut` is how much sooner news of room lets it try. */
function isDue(turn: Turn, instance: Instance, at: number, cut: number): boolean {
  const { offeredRoom } = turn.agenda;
  const due = turn.reached(instance, offeredRoom.has(instance) ? at - Math.floor(cut) : at);
  if (due) offeredRoom.delete(instance);
  return due;
}

function isFailureDue(turn: Turn, instance: Instance): boolean {
  const { retryAt, setbacks } = instance;
  // With no good launch spec to go back to, it has its next try after the rollout.
  if (isSetAside(turn.state, instance) && sourceFor(turn.state, instance) === 'current') return false;
  return (
    retryAt !== null && isDue(turn, instance, retryAt, (retryAt - (setbacks.at(-1) ?? retryAt)) * (1 - SHARE_WITH_ROOM))
  );
}

function isEvictionDue(turn: Turn, instance: Instance): boolean {
  const { evictionBlock, evictionTries } = instance;
  const retryAt = evictionBlock?.retryAt ?? null;
  // The first wait is ended, since the room is most likely what the eviction before this one gave back.
  const share = evictionTries > 1 ? SHARE_WITH_ROOM : 0;
  return retryAt !== null && isDue(turn, instance, retryAt, backoffMs(evictionTries) * (1 - share));
}

/** Returns whether it recorded anything. */
export function retryIfDue(turn: Turn, instance: Instance): boolean {
  const type = isFailureDue(turn, instance) ? 'InstanceRetried' : isEvictionDue(turn, instance) && 'EvictionRetried';
  if (type) turn.recordOn(instance, { type, instance: instance.id });
  return type !== false;
}
