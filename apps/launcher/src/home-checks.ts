import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Refused, thousands } from '@billet/contracts';
import { type EventStore, LEAST_ROOM_BYTES, openStore, roomIn } from '@billet/event-store';
import { orIfAbsent } from '@billet/hypervisor';
import { savedSettings, type Settings } from './settings';
import { embeddedStore } from './stores';

/* What `billet up` checks before it writes anything, or touches a guest. */

const MIB = 2 ** 20;
/** Well above the point at which a running cluster counts its disk as full. */
export const ROOM_TO_START_BYTES = 2 * LEAST_ROOM_BYTES;

export function requireRoom(home: string): void {
  const free = roomIn(home);
  if (free < ROOM_TO_START_BYTES)
    throw new Refused(
      `The disk that holds ${home} is full: it has ${thousands(Math.floor(free / MIB))} MiB of free space, and Billet needs ${ROOM_TO_START_BYTES / MIB} to start.`,
    );
}

const hasBytes = async (path: string): Promise<boolean> => ((await orIfAbsent(stat(path), null))?.size ?? 0) > 0;

/**
 * Whether any local host has had orders. A host stores a stamp before it acts on them, so one without a stamp has never
 * had a VM or a disk.
 */
async function hostsHadOrders(home: string): Promise<boolean> {
  const hosts = await orIfAbsent(readdir(join(home, 'hosts')), []);
  const stamps = await Promise.all(hosts.map((host) => orIfAbsent(readdir(join(home, 'hosts', host, 'stamps')), [])));
  return stamps.flat().length > 0 || hasBytes(join(home, 'simulated', 'stamps.ndjson'));
}

/** Opens the local store. It refuses to begin a new, empty cluster in the place of one whose store is lost. */
export async function openLocalStore(home: string, { mongodb }: Settings): Promise<EventStore> {
  const lost = (what: string): Refused =>
    new Refused(
      `${what}, but a cluster has run in ${home}. Nothing was changed, and its guests were left alone. ` +
        'Put the store back, or run "billet restore" with a backup. For a new cluster, set BILLET_HOME to another folder.',
    );
  const file = embeddedStore(home);
  const used = await hostsHadOrders(home);
  // The file is checked before it is opened, since opening it would make a new one.
  if (mongodb === null && !(await hasBytes(file)) && (used || (await savedSettings(home))))
    throw lost(`The store ${file} is missing or empty`);
  const store = await openStore(mongodb ?? file);
  if (!used || (await store.streams()).length > 0) return store;
  await store.close();
  throw lost(mongodb === null ? `The store ${file} holds no events` : 'The MongoDB database holds no events');
}
