import { once } from 'node:events';
import { isIPv4 } from 'node:net';
import { homeFolder } from '@billet/client';
import {
  CEPH_USERS,
  type CephSettings,
  counted,
  type Listen,
  MIGRATION_PORTS,
  type MigrationPorts,
  parseListen,
  parsePortRange,
  PORT_RANGE,
  VERSION,
} from '@billet/contracts';
import type { AgentOptions, ServeRequest, Settings, Started } from '@billet/launcher';
import { UsageError } from '../options';
import { packageFile } from '../package-file';
import { checkedName, type Session } from '../session';

interface CephFlags {
  readonly cephConfig?: string;
  readonly cephUser?: string;
}

const cephOf = ({ cephConfig: config, cephUser }: CephFlags, user: string): CephSettings | undefined =>
  config ? { config, user: cephUser || user } : undefined;

interface UpFlags extends CephFlags {
  readonly simulate?: string;
  readonly mongodb?: string;
  readonly balance?: string[];
  readonly fenceCommand?: string;
  readonly port?: number;
  readonly listen?: string;
  readonly backupKey?: string;
  readonly storeKey?: string;
  readonly oidc?: string;
  readonly detach?: boolean;
}

export async function startCluster({ out }: Session, flags: UpFlags): Promise<Started> {
  for (const backend of flags.balance ?? []) checkedName(backend, 'backend');
  const launcher = await import('@billet/launcher');
  const started = await launcher.up(
    homeFolder(),
    {
      ...flags,
      ceph: cephOf(flags, CEPH_USERS.host),
      listen: flags.listen === undefined ? undefined : listenOn('--listen', flags.listen),
    },
    flags.detach ? [packageFile('dist/billet.js'), 'run-detached'] : undefined,
  );
  out.warn(started.warnings);
  return started;
}

export async function describeHosts(session: Session): Promise<string> {
  const hosts = (await session.ask('hosts', {})).filter(({ state }) => state === 'up');
  const how = {
    kvm: 'with KVM',
    tcg: 'under software emulation, as KVM cannot run guests here',
    simulated: 'all simulated',
  };
  const zones = new Set(hosts.map(({ az }) => az));
  return `${counted(hosts.length, 'host')} in ${counted(zones.size, 'zone')}, ${Object.entries(how).find(([key]) => key === hosts[0]?.accelerator)?.[1] ?? ''}`;
}

export async function up(session: Session, flags: UpFlags): Promise<void> {
  const { out } = session;
  const { cluster, already, ended } = await startCluster(session, flags);
  const here = !process.env.BILLET_NATS_URL && !session.globals.credentials;
  if (here)
    out.say(`Billet is ${already ? 'already up' : 'up'} in ${homeFolder()}: ${await describeHosts(session)}.`, 'green');
  out.say(
    `The bus is at ${cluster.nats}. ${flags.detach || already ? 'Stop it with "billet down"' : 'Ctrl-C stops it and its guests'}.`,
  );
  if (cluster.api !== null)
    out.say(`The dashboard and the API are at ${cluster.api}. "billet token" prints the token to sign in with.`);
  if (here && (await session.ask('restore', { compare: false })).frozen)
    out.say('It is frozen after a restore, until "billet confirm-restore".', 'yellow');
  for (const [backend, url] of Object.entries(cluster.backends)) out.say(`HAProxy serves backend ${backend} at ${url}`);
  out.result({
    nats: cluster.nats,
    api: cluster.api,
    user: cluster.user,
    token: cluster.token,
    backends: cluster.backends,
  });
  await session.close();
  await ended;
}

export async function runDetached(): Promise<void> {
  if (!process.send) throw new UsageError('This is how "billet up --detach" starts its cluster. Use that.');
  const [{ home, settings }] = (await once(process, 'message')) as [{ home: string; settings: Settings }];
  await (await import('@billet/launcher')).runDetached(home, settings);
}

export async function down({ out }: Session): Promise<void> {
  const stopped = await (await import('@billet/launcher')).down(homeFolder());
  out.result({ stopped }, () =>
    out.say(
      stopped
        ? 'Billet is down. Its state is kept, and "billet up" brings its guests back.'
        : `No cluster is running in ${homeFolder()}.`,
    ),
  );
}

export async function stopGuests({ out }: Session, config: string): Promise<void> {
  const stopped = await (await import('@billet/launcher')).stopGuests(config);
  out.result({ stopped }, () => out.say(`Shut down ${counted(stopped, 'guest')}, to start again with the agent.`));
}

interface ServeFlags extends CephFlags, Partial<Omit<AgentOptions, 'networks' | 'migration' | 'ceph'>> {
  readonly migrationAddress?: string;
  readonly migrationPorts?: string;
  readonly store?: string;
  readonly data?: string;
  readonly network?: string[];
  readonly simulate?: string;
  readonly fenceCommand?: string;
  readonly backupKey?: string;
  readonly storeKey?: string;
  readonly haproxy?: string;
  readonly serverOptions?: string;
  readonly config?: string;
  readonly listen?: string;
  readonly http?: string;
  readonly tls?: string;
  readonly oidc?: string;
  readonly logLevel?: string;
}

function listenOn(flag: string, text: string): Listen {
  const listen = parseListen(text);
  if (!listen) throw new UsageError(`${flag} takes HOST:PORT, or a port.`);
  return listen;
}

function migrationPortsOf({ migrationAddress: address, migrationPorts }: ServeFlags): MigrationPorts | undefined {
  if (address === undefined && migrationPorts === undefined) return undefined;
  if (address === undefined || address === '0.0.0.0' || !isIPv4(address))
    throw new UsageError('--migration-address takes the IPv4 address at which other hosts reach this one.');
  const ports = migrationPorts === undefined ? MIGRATION_PORTS : parsePortRange(migrationPorts);
  if (!ports) throw new UsageError(`--migration-ports takes ${PORT_RANGE}.`);
  return { address, ...ports };
}

function requestOf(service: ServeRequest['service'], flags: ServeFlags, credentialed: boolean): ServeRequest {
  const need = (flag: 'store' | 'data' | 'name' | 'az' | 'forwardAddress' | 'haproxy'): string => {
    const value = flags[flag];
    if (!value) throw new UsageError(`${service} needs --${flag}.`);
    return value;
  };
  const { simulate, fenceCommand, serverOptions } = flags;
  if (service === 'health-signal') return { service };
  if (service === 'api')
    return { service, http: listenOn('--http', flags.http || '8080'), tls: flags.tls, oidc: flags.oidc };
  if (service === 'balancer')
    return { service, name: checkedName(need('name'), 'balancer'), socket: need('haproxy'), serverOptions };
  if (service !== 'compute-agent')
    return {
      service,
      store: credentialed ? flags.store : need('store'),
      simulate,
      fenceCommand,
      backupKey: flags.backupKey,
      storeKey: flags.storeKey,
      ceph: cephOf(flags, CEPH_USERS.scheduler),
    };
  if (flags.config !== undefined) return { service, config: flags.config };
  if (simulate !== undefined) return { service, data: need('data'), host: { simulate } };
  if (!isIPv4(need('forwardAddress'))) throw new UsageError('--forward-address takes an IPv4 address.');
  const { cpu, ram, disk, accelerator } = flags;
  const host = {
    ...{ cpu, ram, disk, accelerator },
    name: checkedName(need('name'), 'host'),
    az: need('az'),
    networks: flags.network,
    ceph: cephOf(flags, CEPH_USERS.host),
    forwardAddress: need('forwardAddress'),
    migration: migrationPortsOf(flags),
  };
  return { service, data: need('data'), host };
}

export async function serve({ globals }: Session, service: ServeRequest['service'], flags: ServeFlags): Promise<void> {
  const { credentials } = globals;
  if (flags.config !== undefined && service !== 'compute-agent') throw new UsageError('Only an agent takes --config.');
  const listen = flags.listen ? listenOn('--listen', flags.listen) : undefined;
  const request = { ...requestOf(service, flags, Boolean(credentials)), credentials, listen, logLevel: flags.logLevel };
  await (await import('@billet/launcher')).serve(request);
}

export function version({ out }: Session): void {
  out.result({ version: VERSION }, () => out.say(VERSION));
}
