import type { DiskRef } from '../messages/claims';
import type { Recorded, RestoreEvent } from './events';
import { countEvent, emptyStream, type StreamState } from './tasks';

/** What the stream of restores says about the store. */
export interface RestoreState extends StreamState {
  /**
   * Goes up with each restore. Stamps compare it first, so hosts take a restored store's orders over any that they have
   * seen.
   */
  epoch: number;
  /** True from a restore until an operator confirms it. Nothing is decided in that time. */
  frozen: boolean;
  backupAt: number | null;
  found: readonly DiskRef[];
  /** The id of the key under which manifests and user data are written. Null if they are not encrypted. */
  key: string | null;
}

export const NEVER_RESTORED = (): RestoreState => ({
  ...emptyStream(),
  epoch: 0,
  frozen: false,
  backupAt: null,
  found: [],
  key: null,
});

export function evolveRestoreState(state: RestoreState, event: Recorded<RestoreEvent>): void {
  countEvent(state, event);
  if (event.type === 'StoreEncrypted') return void (state.key = event.key);
  state.frozen = event.type === 'BackupRestored';
  if (event.type === 'BackupRestored') Object.assign(state, { epoch: event.epoch, backupAt: event.backupAt });
  else state.found = event.found;
}
