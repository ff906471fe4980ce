import {
  type Era,
  evolveEra,
  firstEra,
  Ledger,
  readRestoreEvent,
  RESTORE_STREAM,
  type RestoreEvent,
} from '@billet/contracts';
import type { EventStore } from './event-store';
import { Stream } from './stream';

export const restoreStream = (store: EventStore): Stream<Era, RestoreEvent> =>
  new Stream(store, { name: RESTORE_STREAM, empty: firstEra, evolve: evolveEra, read: readRestoreEvent });

export const eraOf = async (store: EventStore): Promise<Era> => (await restoreStream(store).load()).state;

export async function recordOnEra(store: EventStore, era: Era, event: RestoreEvent, actor: string): Promise<void> {
  const ledger = new Ledger<RestoreEvent>(Date.now(), actor, () => undefined);
  ledger.cause = 'command';
  ledger.record(event);
  await restoreStream(store).append(era.version, ledger.events);
}
