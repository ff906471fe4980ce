import { Refused } from '@billet/contracts';
import type { EventStore } from './event-store';
import type { ReplicaSetSetup } from './mongo/replica-set';

export const isMongoUrl = (location: string): boolean => /^mongodb(\+srv)?:\/\//.test(location);

export const initReplicaSet = async (setup: ReplicaSetSetup): Promise<void> =>
  (await import('./mongo/replica-set')).initReplicaSet(setup);

/**
 * Opens a store. `location` is a MongoDB URL, or the path of a SQLite file. `ca` is the authority for MongoDB's
 * certificates.
 */
export async function openStore(location: string, ca?: string): Promise<EventStore> {
  // Only the driver that is needed gets loaded.
  if (isMongoUrl(location)) return (await import('./mongo/mongo-store')).MongoStore.open(location, ca);
  if (/^\w[\w+]*:\/\//.test(location))
    throw new Refused('A store is a URL that starts with mongodb:// or mongodb+srv://, or the path of a SQLite file.');
  return new (await import('./sqlite/sqlite-store')).SqliteStore(location);
}
