import { fork } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { clusterFile, type LocalCluster, readLocalCluster } from '@billet/client';
import { canonical, messageOf, type Problem, Refused } from '@billet/contracts';
import { holdFolder, isAlive, terminate, untilSignalled } from './processes';
import { fleetOf, savedSettings, type Settings, settingsFor, type UpOptions } from './settings';
import { endLeftoverServer, serverIn } from './supervised';

/* `billet up` and `billet down`. The services are loaded only by the process that runs them. */

export interface Started {
  readonly cluster: LocalCluster;
  readonly already: boolean;
  readonly simulated: boolean;
  readonly warnings: readonly Problem[];
  /** In the foreground: resolves when the cluster has been told to end, and has. */
  readonly ended: Promise<void>;
}

async function runHere(home: string, settings: Settings): Promise<Pick<Started, 'cluster' | 'ended'>> {
  const signalled = untilSignalled();
  const { cluster, close } = await (await import('./local-cluster')).startLocalCluster(home, settings);
  return { cluster, ended: signalled.then(close) };
}

type Verdict = { readonly cluster: LocalCluster } | { readonly error: string };

/** The detached side of `up --detach`. The settings come over the channel, since they may hold MongoDB's password. */
export async function runDetached(home: string, settings: Settings): Promise<void> {
  const tell = (verdict: Verdict): Promise<unknown> => new Promise((resolve) => process.send?.(verdict, resolve));
  try {
    const { cluster, ended } = await runHere(home, settings);
    await tell({ cluster });
    await ended;
  } catch (error) {
    await tell({ error: messageOf(error) });
  }
}

async function detach(
  home: string,
  settings: Settings,
  entry: readonly [script: string, ...args: string[]],
): Promise<LocalCluster> {
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const logFile = join(home, 'billet.log');
  const log = openSync(logFile, 'a', 0o600);
  // Large batches outlive V8's small nursery. A larger one saves copying them twice.
  const child = fork(entry[0], entry.slice(1), {
    detached: true,
    cwd: home,
    execArgv: ['--max-semi-space-size=64'],
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  child.send({ home, settings });
  const verdict = await new Promise<Verdict>((resolve) => {
    child
      .once('message', resolve)
      .once('disconnect', () => resolve({ error: `The cluster ended while it was starting. See ${logFile}.` }));
  });
  if (child.connected) child.disconnect();
  child.unref();
  if ('error' in verdict) throw new Refused(verdict.error);
  return verdict.cluster;
}

/** `entry` is the command that calls `runDetached`. Without it, the cluster runs in this process. */
export async function up(home: string, options: UpOptions, entry?: readonly [string, ...string[]]): Promise<Started> {
  const settings = await settingsFor(home, options);
  const fleet = fleetOf(settings);
  const about = {
    simulated: fleet !== null,
    warnings: fleet?.warnings ?? [],
    already: false,
    ended: Promise.resolve(),
  };
  const running = readLocalCluster(home);
  if (running && isAlive(running)) {
    const essence = (one: Settings | null): string =>
      canonical([one?.fleet?.text, one?.mongodb, one?.balance, one?.fenceCommand, one?.oidc ?? null]);
    if (essence(settings) === essence(await savedSettings(home))) return { ...about, cluster: running, already: true };
    throw new Refused(`A cluster is already running in ${home}, with other settings. Run "billet down" first.`);
  }
  if (options.storeKey) await (await import('./encryption')).linkKey(home, options.storeKey);
  return entry
    ? { ...about, cluster: await detach(home, settings, entry) }
    : { ...about, ...(await runHere(home, settings)) };
}

/** Ends the local cluster, or cleans up after one that was killed. Returns whether there was anything to end. */
export async function down(home: string): Promise<boolean> {
  const running = readLocalCluster(home);
  if (running) await terminate(running);
  if (!existsSync(clusterFile(home))) return running !== null;

  const release = await holdFolder(home, 'cluster');
  const settings = await savedSettings(home);
  if (settings) await (await import('./hosts')).shutDownGuests(home, fleetOf(settings));
  for (const server of ['haproxy', 'nats']) await endLeftoverServer(join(home, server));
  await rm(clusterFile(home));
  release();
  return true;
}

/** Makes a running cluster's NATS server read its users again. */
export async function reloadUsers(home: string): Promise<void> {
  const server = await serverIn(join(home, 'nats'));
  if (server && isAlive(server)) process.kill(server.pid, 'SIGHUP');
}
