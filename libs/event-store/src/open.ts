import type { EventStore } from './event-store';

/** `location` is a MongoDB URL, or the path of a SQLite file. Only the driver that is needed gets loaded. */
export async function openStore(location: string): Promise<EventStore> {
  if (/^mongodb(\+srv)?:\/\//.test(location)) return (await import('./mongo-store')).MongoStore.open(location);
  return new (await import('./sqlite-store')).SqliteStore(location);
}
