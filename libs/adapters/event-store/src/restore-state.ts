import {
  type RestoreState,
  evolveRestoreState,
  NEVER_RESTORED,
  EventRecorder,
  readRestoreEvent,
  RESTORE_STREAM,
  type RestoreEvent,
} from '@billet/contracts';
import type { EventStore } from './event-store';
import { Stream } from './stream';

export const restoreStream = (store: EventStore): Stream<RestoreState, RestoreEvent> =>
  new Stream(store, {
    name: RESTORE_STREAM,
    empty: NEVER_RESTORED,
    evolve: evolveRestoreState,
    read: readRestoreEvent,
    checkpoints: 'restores-1',
  });

export const restoreStateOf = (store: EventStore): Promise<RestoreState> => restoreStream(store).loadAt(Infinity);

export async function recordRestoreEvent(
  store: EventStore,
  restoreState: RestoreState,
  event: RestoreEvent,
  actor: string,
): Promise<void> {
  const recorder = new EventRecorder<RestoreEvent>(Date.now(), actor, () => undefined);
  recorder.cause = 'command';
  recorder.record(event);
  await restoreStream(store).append(restoreState.version, recorder.events);
}
