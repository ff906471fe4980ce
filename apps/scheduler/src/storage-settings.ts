import type { CephSettings } from '@billet/contracts';

export const STORAGE_SETTINGS = Symbol('storage settings');

/** What the scheduler needs for snapshots and storage pools beside the cloud config, which is stored in events and so holds no keys. */
export interface StorageSettings {
  /** A simulated fleet's snapshots have no contents, so it uses no backup store, and no Ceph. */
  readonly simulated?: boolean;
  /** The path of the backup key's file. */
  readonly backupKey?: string;
  /** The backup store to use if the cloud config names none. */
  readonly defaultFolder?: string;
  readonly ceph?: CephSettings;
}
