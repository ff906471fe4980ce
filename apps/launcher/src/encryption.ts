import { mkdir, readlink, rename, rm, symlink } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Bus } from '@billet/bus';
import { Refused, type Status } from '@billet/contracts';
import {
  type Encryption,
  encryptStore,
  type EventStore,
  missingKey,
  newKey,
  readKeys,
  restoreStateOf,
  writeKeys,
} from '@billet/event-store';

/* Where each kind of cluster finds the store's key, and `billet encrypt-store`. */

/** A local cluster's home has a link to the key's file, which is kept elsewhere. */
export const keyLinkIn = (home: string): string => join(home, 'store-key.link');

/** Where the link leads, or undefined if the cluster has never had a key. */
export const localKeyFile = (home: string): Promise<string | undefined> =>
  readlink(keyLinkIn(home)).catch(() => undefined);

/** A fleet's service looks beside its credentials, unless it is told where. */
export const serviceKeyFile = (given: string | undefined, credentials: string | undefined): string | undefined =>
  given || (credentials && join(dirname(credentials), 'encryption.key'));

export async function linkKey(home: string, file: string): Promise<void> {
  const draft = `${keyLinkIn(home)}.new`;
  await mkdir(home, { recursive: true, mode: 0o700 });
  await rm(draft, { force: true });
  await symlink(resolve(file), draft);
  await rename(draft, keyLinkIn(home));
}

/** `advice` says how to give the key. */
export async function requireKeys(
  what: string,
  ids: readonly string[],
  file: string | undefined,
  advice: string,
): Promise<void> {
  const held = ids.length > 0 ? await readKeys(file) : [];
  const lacking = ids.find((id) => !held.some((key) => key.id === id));
  if (lacking !== undefined) throw new Refused(`${missingKey(what, lacking, file).message} ${advice}`);
}

export async function requireStoresKey(store: EventStore, file: string | undefined): Promise<void> {
  const { key } = await restoreStateOf(store);
  await requireKeys('The store', key === null ? [] : [key], file, 'Put the file back, or name it with --store-key.');
}

const ROLL_CALL_MS = 2000;
const WITH_STORE = ['conductor', 'scheduler'];
const namesOf = (services: readonly Status[]): string =>
  [...new Set(services.map(({ service, machine }) => `${service} on ${machine}`))].sort().join(', ');

export interface EncryptionRequest {
  readonly file: string;
  /** The file that the services have now, whose keys are kept as retired ones. */
  readonly oldFile: string | undefined;
  /** Null if no cluster runs. */
  readonly bus: Bus | null;
  /** Present for a local cluster. */
  readonly home?: string;
  readonly actor: string;
}

export async function encrypt(
  store: EventStore,
  { file, oldFile, bus, home, actor }: EncryptionRequest,
): Promise<Encryption & { key: string; made: boolean }> {
  const { frozen, key: current } = await restoreStateOf(store);
  if (frozen) throw new Refused('The cluster is frozen after a restore. Run "billet confirm-restore" first.');
  const rollCall = async (): Promise<Status[]> => (await bus?.rollCall(false, ROLL_CALL_MS)) ?? [];
  let services = await rollCall();
  // Agents and balancers never read the store, and are upgraded last.
  const old = services.filter(
    ({ service, store_keys: keys }) => !keys && service !== 'compute-agent' && service !== 'balancer',
  );
  if (old.length > 0)
    throw new Refused(
      `An older Billet runs as ${namesOf(old)}, and could not read an encrypted store. Upgrade it first. Nothing was changed.`,
    );

  const [own, retired] = [await readKeys(file), await readKeys(oldFile)];
  const [key = newKey()] = own;
  const keys = [...new Map([key, ...own, ...retired].map((one) => [one.id, one])).values()];
  if (current !== null && !keys.some(({ id }) => id === current))
    throw new Refused(
      `${missingKey('The store', current, oldFile ?? file).message} Name the file that has it with --store-key. Nothing was changed.`,
    );
  if (keys.length > own.length) await writeKeys(file, keys);

  if (home !== undefined) await linkKey(home, file);
  const lacking = (): Status[] =>
    services.filter(({ service, store_keys: held }) => WITH_STORE.includes(service) && !held?.includes(key.id));
  // A service reads its file as it answers, and that may be the one which has just been written.
  if (lacking().length > 0) services = await rollCall();
  if (lacking().length > 0)
    throw new Refused(
      `Key ${key.id} is in ${file}, and ${namesOf(lacking())} cannot read it yet. On each server, copy that file to encryption.key beside the services' credentials, or to where their --store-key says. Then run this again. The store was not changed.`,
    );
  return { ...(await encryptStore(store, file, key.id, actor)), key: key.id, made: own.length === 0 };
}
