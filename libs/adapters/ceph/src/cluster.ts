import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { type CephSettings, messageOf } from '@billet/contracts';
import { z } from 'zod';
import { CephTools } from './tools';

/** An entry in the blocklist would otherwise run out after an hour. Ceph cannot count past the year 2106. */
const BAR_SECONDS = 50 * 365 * 86_400;
const PROBE_MS = 5000;
/** Less than `billet doctor` waits for a process. */
const GREET_MS = 2000;

const osdMapSchema = z.object({
  pools: z.array(z.object({ pool_name: z.string(), quota_max_bytes: z.number() })),
  blocklist: z.record(z.string(), z.unknown()),
});
const usageSchema = z.object({
  pools: z.array(z.object({ name: z.string(), stats: z.object({ stored: z.number(), max_avail: z.number() }) })),
});
const healthSchema = z.object({ checks: z.record(z.string(), z.unknown()) });

/** With no port and no nonce, an entry covers every client at that address, also one that starts later. */
const entryFor = (address: string): string => `${address.includes(':') ? `[${address}]` : address}:0/0`;

/** The name or address in one of Ceph's ways to write a peer, such as `v2:10.0.0.1:3300/0` or `[::1]:6789`. */
export function hostIn(peer: string): string {
  const bare = peer.replace(/^\[?(v1|v2|any):/, '');
  return /^\[([\da-f:]+)\]/i.exec(bare)?.[1] ?? (/:.*:/.test(bare) ? bare : bare.replace(/[:/\]].*/, ''));
}

/** The address from which this machine reaches the other. Connecting a UDP socket sends nothing. */
async function sourceFor({ address, family }: { address: string; family: number }): Promise<string> {
  const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
  try {
    socket.connect(3300, address);
    await once(socket, 'connect');
    return socket.address().address;
  } finally {
    socket.close();
  }
}

/** What Billet asks of a Ceph cluster as a whole. */
export class CephCluster {
  readonly tools: CephTools;

  constructor(settings: CephSettings) {
    this.tools = new CephTools(settings);
  }

  /** Ceph knows a client by the address at which a monitor first sees it. This needs no answer from Ceph. */
  async ownAddresses(): Promise<string[]> {
    const { config } = this.tools.settings;
    const monitors = await this.tools.run('ceph-conf', ['--lookup', 'mon_host']).catch((error: unknown) => {
      throw new Error(`cannot read mon_host from ${config}: ${messageOf(error)}`);
    });
    const peers = await Promise.all(
      monitors
        .trim()
        .split(/[,;\s]+/)
        .map((peer) => lookup(hostIn(peer), { all: true })),
    );
    const sources = (await Promise.allSettled(peers.flat().map(sourceFor))).flatMap((one) =>
      one.status === 'fulfilled' ? one.value : [],
    );
    if (sources.length === 0) throw new Error(`this host has no route to the monitors that ${config} names`);
    return [...new Set(sources)].sort();
  }

  /** The MiB that the pool can hold in all. Only Ceph's manager knows how full the cluster is, so this may be null. */
  async capacityOf(pool: string): Promise<number | null> {
    const [map, usage] = await Promise.all([this.osdMap(), this.tools.json('ceph', ['df'], usageSchema)]);
    const quota = map.pools.find(({ pool_name: name }) => name === pool)?.quota_max_bytes;
    if (quota === undefined) throw new Error(`Ceph has no pool ${pool}`);
    const stats = usage.pools.find(({ name }) => name === pool)?.stats;
    const bytes = Math.min(quota || Infinity, stats ? stats.stored + stats.max_avail : Infinity);
    return bytes === Infinity ? null : Math.floor(bytes / 2 ** 20);
  }

  async bar(addresses: readonly string[]): Promise<void> {
    await Promise.all(
      addresses.map((one) => this.tools.run('ceph', ['osd', 'blocklist', 'add', entryFor(one), String(BAR_SECONDS)])),
    );
  }

  async lift(addresses: readonly string[]): Promise<void> {
    await Promise.all(addresses.map((one) => this.tools.run('ceph', ['osd', 'blocklist', 'rm', entryFor(one)])));
  }

  async barredAddresses(): Promise<string[]> {
    return Object.keys((await this.osdMap()).blocklist)
      .filter((one) => one.endsWith(':0/0'))
      .map(hostIn);
  }

  /** The addresses of the clients that have the image open. */
  async usersOf(pool: string, image: string): Promise<string[]> {
    return (await this.tools.clientsOf(`${pool}/${image}`)).map(hostIn);
  }

  /** Throws unless the pool takes a write from here, and Ceph knows of no data that it cannot serve. */
  async probe(pool: string): Promise<void> {
    const [, { checks }] = await Promise.all([
      this.tools.run('rados', ['--pool', pool, 'put', 'billet-probe', '/dev/null'], { timeoutMs: PROBE_MS }),
      this.tools.json('ceph', ['health'], healthSchema, { timeoutMs: PROBE_MS }),
    ]);
    if ('PG_AVAILABILITY' in checks) throw new Error('Ceph cannot serve some of its data');
  }

  /** Throws unless Ceph answers, and takes the key. */
  async greet(): Promise<void> {
    await this.tools.run('ceph', ['fsid'], { timeoutMs: GREET_MS });
  }

  private osdMap(): Promise<z.infer<typeof osdMapSchema>> {
    return this.tools.json('ceph', ['osd', 'dump'], osdMapSchema);
  }
}
