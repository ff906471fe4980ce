import { BackupKey } from '@billet/backup-store';
import { randomBytes } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { startApi } from '@billet/api';
import { Authority } from '@billet/authority';
import { startBalancer } from '@billet/balancer';
import { Bus, type BusAddress } from '@billet/bus';
import { addressWith, clusterFile, type LocalCluster } from '@billet/client';
import { startComputeAgent } from '@billet/compute-agent';
import { startConductor } from '@billet/conductor';
import { ANY_HOST, bug, isoTime, type Role } from '@billet/contracts';
import { restoreStateOf, withEncryption } from '@billet/event-store';
import { startHealthSignal } from '@billet/health-signal';
import { writeJson } from '@billet/hypervisor';
import { startScheduler } from '@billet/scheduler';
import { createLog, Metrics, serveProbes, type ServiceOptions } from '@billet/service';
import { DASHBOARD } from './api';
import { keyLinkIn, localKeyFile, requireStoresKey } from './encryption';
import { openLocalStore, requireRoom } from './home-checks';
import { localHosts, simulatedHosts } from './hosts';
import { LocalHaProxy } from './local-haproxy';
import { NatsServer } from './nats-server';
import { holdFolder, markOf } from './processes';
import { fleetOf, readOidc, saveSettings, type Settings } from './settings';

const READY_MS = 120_000;

/** Waits until the scheduler has recorded this state for every one of the hosts, since a time. */
async function untilHosts(
  address: BusAddress,
  names: readonly string[],
  state: 'up' | 'silent',
  since: number,
  forMs: number,
): Promise<boolean> {
  const bus = await Bus.connect(address, 'launcher', 'client');
  try {
    for (const giveUpAt = Date.now() + forMs; Date.now() < giveUpAt; await setTimeout(20 + names.length / 20)) {
      const views = await bus.ask('hosts', {});
      const done = new Set(
        views.filter((host) => host.state === state && host.since >= isoTime(since)).map(({ name }) => name),
      );
      if (names.every((name) => done.has(name))) return true;
    }
    return false;
  } finally {
    await bus.close();
  }
}

/** Starts the same applications that a fleet runs, in one process. Returns how to reach them, and how to end them. */
export async function startLocalCluster(
  home: string,
  settings: Settings,
  bundle?: URL,
): Promise<{ cluster: LocalCluster; close: () => Promise<void> }> {
  const fleet = fleetOf(settings);
  const startedAt = Date.now();
  const closers: (() => unknown)[] = [];
  const keep = <T extends { close(): unknown }>(part: T): T => {
    closers.unshift(() => part.close());
    return part;
  };
  await mkdir(home, { recursive: true, mode: 0o700 });
  requireRoom(home);
  closers.push(await holdFolder(home, 'cluster'));
  const log = createLog(join(home, 'billet.log'));
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0))
      await Promise.resolve()
        .then(closer)
        .catch((error: unknown) => log.error({ err: error }, 'while shutting down'));
  };

  try {
    const stored = keep(await openLocalStore(home, settings));
    await requireStoresKey(stored, await localKeyFile(home));
    const store = await withEncryption(stored, keyLinkIn(home));
    const credentials = { user: 'operator', token: randomBytes(24).toString('base64url') };
    const agents = fleet
      ? [keep(await simulatedHosts(home, fleet)).hosts]
      : (await localHosts(home, settings.ceph)).map((host) => [host]);
    // Each part has credentials of its own, as in a fleet.
    const authority = await Authority.open(join(home, 'authority'));
    authority.beginRun(credentials.user, credentials.token);
    const metrics: Metrics[] = [];
    let isReady = false;
    if (settings.listen) {
      const probes = await serveProbes(settings.listen, metrics, () =>
        Promise.resolve(isReady ? [] : ['it is starting']),
      );
      closers.unshift(() => probes.close().closeAllConnections());
    }
    const issue = (role: Role, name: string): (() => ServiceOptions) => {
      const issued = authority.issue(role, name, { passing: true });
      return () => ({ bus: addressWith(issued, nats.url), log, bundle, onMetrics: (one) => metrics.push(one) });
    };
    const [asService, asBalancer] = [issue('service', 'local'), issue('balancer', 'local')];
    const hosted = agents.map((hosts) => ({ hosts, as: issue('host', fleet ? ANY_HOST : (hosts[0]?.name ?? '')) }));
    await authority.save();
    const nats = keep(new NatsServer(join(home, 'nats'), log));
    await nats.start();
    const proxy =
      settings.balance.length > 0 ? keep(new LocalHaProxy(join(home, 'haproxy'), settings.balance, log)) : null;
    await proxy?.start();
    const names = agents.flat().map(({ name }) => name);
    await saveSettings(home, settings);

    const backupKey = settings.backupKey ?? join(home, 'backup.key');
    if (!fleet && settings.backupKey === undefined) await BackupKey.makeIfAbsent(backupKey);
    const options = asService();
    const tokens = [{ token: credentials.token, role: 'operator', name: credentials.user, team: null }] as const;
    const api = keep(
      await startApi(options, {
        http: { host: '127.0.0.1', port: settings.port ?? 0 },
        tokens,
        oidc: await readOidc(settings.oidc),
        assets: DASHBOARD,
      }),
    );
    const cluster = {
      nats: nats.url,
      api: api.url,
      ...credentials,
      backends: proxy?.urls ?? {},
      ...(markOf(process.pid) ?? bug('this process is not in /proc')),
    };
    keep(
      await startScheduler(
        options,
        store,
        fleet?.images.map(({ image }) => image),
        settings.fenceCommand,
        { simulated: fleet !== null, backupKey, defaultFolder: join(home, 'snapshots'), ceph: settings.ceph },
      ),
    );
    keep(await startHealthSignal(options));
    if (proxy) keep(await startBalancer(asBalancer(), { name: 'local', socket: proxy.socket }));
    // Parts end in reverse order. The conductor goes first, so that it does not heal guests that are being shut down.
    const conductor = await startConductor(options, store);
    const running = await Promise.allSettled(
      hosted.map(({ hosts, as }) => startComputeAgent(as(), { hosts, guestsOnExit: 'shut down' })),
    );
    closers.unshift(async () => {
      const leftAt = Date.now();
      await conductor.close();
      await Promise.all(running.flatMap((agent) => (agent.status === 'fulfilled' ? agent.value.close() : [])));
      if (!(await restoreStateOf(store)).frozen) await untilHosts(options.bus, names, 'silent', leftAt, 2000);
    });
    for (const agent of running) if (agent.status === 'rejected') throw agent.reason;
    // A restored cluster does not wait for its hosts, since a frozen scheduler records nothing.
    if (!(await restoreStateOf(store)).frozen && !(await untilHosts(options.bus, names, 'up', startedAt, READY_MS)))
      throw new Error(`The hosts did not come up. See ${join(home, 'billet.log')}.`);

    await authority.audit(async (changes) => {
      const bus = await Bus.connect(options.bus, 'launcher', 'client');
      await bus.ask('credentialChanges', { changes }).finally(() => bus.close());
    });
    await writeJson(clusterFile(home), cluster);
    closers.unshift(() => rm(clusterFile(home), { force: true }));
    isReady = true;
    return { cluster, close };
  } catch (error) {
    await close();
    throw error;
  }
}
