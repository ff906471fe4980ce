import type { DiskRef } from './claims';
import type { Recorded, RestoreEvent } from './events';
import type { StreamState } from './tasks';

/** Where a store stands after its restores. */
export interface Era extends StreamState {
  /** It counts first in every stamp, so hosts take a restored store's orders over any that they have seen. */
  epoch: number;
  /** Nothing is decided until an operator confirms the restore. */
  frozen: boolean;
  backupAt: number | null;
  found: readonly DiskRef[];
}

export const firstEra = (): Era => ({
  version: 0,
  tasks: new Map(),
  openTasks: new Set(),
  epoch: 0,
  frozen: false,
  backupAt: null,
  found: [],
});

export function evolveEra(era: Era, event: Recorded<RestoreEvent>): void {
  era.version++;
  era.frozen = event.type === 'BackupRestored';
  if (event.type === 'BackupRestored') Object.assign(era, { epoch: event.epoch, backupAt: event.backupAt });
  else era.found = event.found;
}
