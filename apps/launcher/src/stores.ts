import { existsSync, statSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Credentials, Refused } from '@billet/contracts';
import {
  type Backup,
  type BackupSummary,
  type EventStore,
  isMongoUrl,
  openStore,
  writeBackup,
} from '@billet/event-store';
import { orIfAbsent } from '@billet/hypervisor';
import { encrypt, type EncryptionRequest } from './encryption';
import { holdFolder } from './processes';
import { requireMongoUrl, savedSettings, saveSettings } from './settings';

/* Finds the store that a command means, and backs it up or restores it. */

export interface StoreAddress {
  readonly location: string;
  readonly ca?: string;
}

/** The store that is given, or else the one that the credentials name. */
export function storeOf(given: string | undefined, credentials: Credentials | undefined): StoreAddress | null {
  if (given) return { location: given };
  return credentials?.store ? { location: credentials.store, ca: credentials.ca ?? undefined } : null;
}

export const embeddedStore = (home: string): string => join(home, 'events.db');

async function using<T>({ location, ca }: StoreAddress, use: (store: EventStore) => Promise<T>): Promise<T> {
  const store = await openStore(location, ca);
  return use(store).finally(() => store.close());
}

/** With no address it is the local cluster's store, whether or not that runs. */
async function usingExisting<T>(
  home: string,
  address: StoreAddress | null,
  use: (store: EventStore) => Promise<T>,
): Promise<T> {
  const from = address ?? { location: (await savedSettings(home))?.mongodb ?? embeddedStore(home) };
  if (!isMongoUrl(from.location) && !statSync(from.location, { throwIfNoEntry: false })?.size)
    throw new Refused(`There is no store at ${from.location}.`);
  return using(from, use);
}

export const backUp = (home: string, address: StoreAddress | null, file: string): Promise<BackupSummary> =>
  usingExisting(home, address, (store) => writeBackup(store, file));

export const encryptAt = (
  home: string,
  address: StoreAddress | null,
  request: Omit<EncryptionRequest, 'home'>,
): ReturnType<typeof encrypt> =>
  usingExisting(home, address, (store) => encrypt(store, { ...request, home: address ? undefined : home }));

export const restoreTo = (address: StoreAddress, backup: Backup, actor: string): Promise<number> =>
  using(address, (store) => backup.restoreInto(store, actor));

/** Restores into the local cluster. Returns the epoch, and where the store that was there has been put aside. */
export async function restoreLocal(
  home: string,
  mongodb: string | undefined,
  backup: Backup,
  actor: string,
): Promise<{ epoch: number; aside: string | null }> {
  requireMongoUrl(mongodb);
  await mkdir(home, { recursive: true, mode: 0o700 });
  const release = await holdFolder(home, 'cluster').catch(() => {
    throw new Refused(`The cluster in ${home} is running. Run "billet down" first.`);
  });
  try {
    const settings = await savedSettings(home);
    const location = mongodb ?? settings?.mongodb;
    if (location) {
      const epoch = await restoreTo({ location }, backup, actor);
      if (settings) await saveSettings(home, { ...settings, mongodb: location });
      return { epoch, aside: null };
    }
    const [file, draft] = [embeddedStore(home), join(home, 'restoring.db')];
    const partsOf = (path: string): string[] => ['-wal', '-shm', ''].map((suffix) => path + suffix);
    for (const part of partsOf(draft)) await rm(part, { force: true });
    const epoch = await restoreTo({ location: draft }, backup, actor);
    const aside = partsOf(file).some((part) => existsSync(part)) ? join(home, `before-restore-${epoch}.db`) : null;
    for (const part of aside === null ? [] : partsOf(file))
      await orIfAbsent(
        rename(
          part,
          part.replace(file, () => aside ?? ''),
        ),
        null,
      );
    await rename(draft, file);
    for (const part of partsOf(draft)) await rm(part, { force: true });
    return { epoch, aside };
  } finally {
    release();
  }
}
