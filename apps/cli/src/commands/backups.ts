import { existsSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { homeFolder, readLocalCluster } from '@billet/client';
import { counted, isoTime, Refused, type RestoreView, thousands } from '@billet/contracts';
import type { BackupSummary } from '@billet/event-store';
import type { StoreAddress } from '@billet/launcher';
import { actor } from '../following';
import { UsageError } from '../options';
import type { Session } from '../session';

interface StoreFlags {
  readonly store?: string;
  readonly mongodb?: string;
  readonly storeKey?: string;
}

/** How long to wait for the VMs in the way to go. A guest may take its whole stop timeout. */
const CLEARING_MS = 30 * 60_000;
const COMPARING_MS = 300_000;

/** The store that is meant. Null for the local cluster's, which never stands in for a fleet's. */
async function storeOf(session: Session, { store }: StoreFlags): Promise<StoreAddress | null> {
  const { credentials } = session;
  const address = (await import('@billet/launcher')).storeOf(store, credentials);
  if (!address && (credentials?.url || process.env.BILLET_NATS_URL))
    throw new UsageError("This needs the fleet's store: give a service's credentials, or --store.");
  return address;
}

/** The file of the keys that the store has now. */
async function keyFileOf(
  { globals }: Session,
  address: StoreAddress | null,
  { storeKey }: StoreFlags,
): Promise<string | undefined> {
  const { localKeyFile, serviceKeyFile } = await import('@billet/launcher');
  return address ? serviceKeyFile(storeKey, globals.credentials) : storeKey || localKeyFile(homeFolder());
}

const secrecyOf = ({ keys, clear }: BackupSummary): string =>
  [
    ...(keys.length > 0 ? [`It needs key ${keys.join(' and key ')}, and cannot be restored without.`] : []),
    ...(keys.length === 0 || clear ? ['It holds their secrets.'] : []),
  ].join(' ');

const contents = ({ events, streams }: BackupSummary): string =>
  `${counted(events, 'event')} in ${counted(streams, 'stream')}`;

export async function backup(session: Session, file: string, flags: StoreFlags): Promise<void> {
  const { out } = session;
  const made = await (await import('@billet/launcher')).backUp(homeFolder(), await storeOf(session, flags), file);
  out.result({ file, ...made, at: isoTime(made.at) }, () =>
    out.say(`Wrote ${file}: ${contents(made)}, with images and manifests. ${secrecyOf(made)}`, 'green'),
  );
}

export async function restore(session: Session, file: string, flags: StoreFlags): Promise<void> {
  const { out } = session;
  const address = await storeOf(session, flags);
  if (address && flags.mongodb) throw new UsageError("--mongodb is for a local cluster, and --store for a fleet's.");
  const stores = await import('@billet/launcher');
  const found = await (await import('@billet/event-store')).openBackup(file);
  out.say(`${file} has ${contents(found)}, as of ${isoTime(found.at)}.`);
  const keyFile = await keyFileOf(session, address, flags);
  await stores.requireKeys(
    file,
    found.keys,
    keyFile,
    'Name the file that has it with --store-key. Nothing was changed.',
  );
  await session.confirm(`Restore it into ${address ? 'the store' : `the cluster in ${homeFolder()}`}?`);
  const { epoch, aside } = address
    ? { epoch: await stores.restoreTo(address, found, actor()), aside: null }
    : await stores.restoreLocal(homeFolder(), flags.mongodb, found, actor());
  if (!address && flags.storeKey) await stores.linkKey(homeFolder(), flags.storeKey);
  if (found.keys.length === 0 && keyFile !== undefined && existsSync(keyFile))
    out.complain('Warning: this backup is not encrypted, so neither is the store, until "billet encrypt-store".');
  out.result({ epoch, backup_at: isoTime(found.at), aside }, () => {
    if (aside !== null) out.say(`The store that was there is now ${aside}.`);
    const start = address ? 'Start the services' : 'Run "billet up"';
    out.say(`Restored, and frozen. ${start}, and then "billet confirm-restore".`, 'green');
  });
}

export async function encryptStore(session: Session, flags: StoreFlags & { key: string }): Promise<void> {
  const { out } = session;
  const address = await storeOf(session, flags);
  // A local cluster that is down has no service to ask. A fleet's services may run though its bus is out of reach.
  const isDown = !address && !existsSync(`/proc/${readLocalCluster(homeFolder())?.pid ?? 'none'}`);
  const bus = isDown ? null : (await session.client()).bus;
  const request = { file: flags.key, oldFile: await keyFileOf(session, address, flags), bus, actor: actor() };
  const result = await (await import('@billet/launcher')).encryptAt(homeFolder(), address, request);
  const { key, made, encrypted, rotated, scrubbed } = result;
  out.result({ file: flags.key, ...result }, () => {
    out.say(
      `Manifests and user data are encrypted under key ${key}: ${thousands(encrypted + rotated)} now, and all that follow.`,
      'green',
    );
    out.say(
      `${made ? `Made ${flags.key}. ` : ''}Keep a copy of the key apart from the store and its backups. Without it they cannot be read.`,
    );
  });
  if (encrypted === 0) return;
  out.complain('Warning: backups from before, and stores that a restore has put aside, are still in the clear.');
  if (!scrubbed)
    out.complain(
      "Warning: the store's own log may still hold clear copies. docs/security.md says how to be rid of them.",
    );
}

function show({ out }: Session, { backup_at: at, differences }: RestoreView): void {
  out.say(`The cluster is frozen, as the backup of ${at ?? ''} has it.`, 'bold');
  for (const { text } of differences) out.say(`  ${text}`);
  if (differences.length === 0) out.say('  Every host is as the backup has it.');
}

export async function confirmRestore(session: Session, { dryRun }: { dryRun?: boolean }): Promise<void> {
  const { out } = session;
  const before = await session.ask('restore', {}, COMPARING_MS);
  if (!before.frozen) return out.result(before, () => out.say('No restore waits to be confirmed.'));
  show(session, before);
  if (dryRun) return out.result(before);
  await session.confirm('Make the hosts match the backup, and carry on from there?');
  const confirmation = session.globals.nonInteractive ? undefined : before.confirmation;
  const request = { epoch: before.epoch, actor: actor(), confirmation };
  for (let left = 0, giveUpAt = Date.now() + CLEARING_MS; ; await setTimeout(200)) {
    const { frozen, differences } = await session.ask('confirmRestore', request, COMPARING_MS);
    if (!frozen) break;
    if (Date.now() > giveUpAt)
      throw new Refused(`Still frozen. ${differences[0]?.text ?? ''} That has not happened yet.`);
    if (left !== differences.length) out.say(`Waiting for ${counted((left = differences.length), 'VM')} to go.`);
  }
  out.result({ ...before, frozen: false }, () =>
    out.say('The restore is confirmed, and Billet is at work again.', 'green'),
  );
}
