import { readFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { BilletClient, PLAN_MS, planOf, type PlannedOrder } from '@billet/client';
import { fileOf, group, manifestOf } from '../support/fixtures';
import { shop, withCluster } from './cluster';
import { BenchFleet, carryOut } from './fleet';
import { medianOf, seconds, table } from './report';

/** Plans and dry runs of a fleet, and of one ten times its size. */
export async function previews(): Promise<void> {
  const measure = (instances: number): Promise<number[]> =>
    BenchFleet.run(instances / 10, async (fleet) => {
      await fleet.carryOut(fleet.deployment('large', instances));
      const hosts = (await fleet.client.bus.ask('hosts', {})).slice(0, instances / 20).map(({ name }) => name);
      const timed = (order: object): Promise<number> => seconds(() => planOf(fleet.client.bus, order as PlannedOrder));
      return [
        await timed(fleet.deployment('large', instances, '2', { update: { max_in_flight: '10%' } })),
        await timed(fleet.deployment('large', instances, '2')),
        await timed({ type: 'drain', hosts }),
        fleet.memory('conductor'),
      ];
    });
  const [small, large] = [await measure(10_000), await measure(100_000)];
  const names = [
    'A new image, 10% at a time (s)',
    'A new image, one at a time (s)',
    'A drain of half the hosts (s)',
    "The conductor's peak, with its threads (MB)",
  ];
  table(
    'Plans and dry runs',
    ['Measure', '10,000 instances', '100,000 instances', 'Ratio'],
    names.map((name, i) => [name, small[i] ?? NaN, large[i] ?? NaN, (large[i] ?? NaN) / (small[i] ?? NaN)]),
  );
}

/** The loss of the worst of 1,000 hosts, beside plans for their 10,000 VMs. */
export function whatIf(): Promise<void> {
  return BenchFleet.run(1000, async (fleet) => {
    const { bus } = fleet.client;
    const plan = (version?: string): Promise<number> =>
      seconds(() =>
        planOf(bus, fleet.deployment('large', 10_000, version, { update: { max_in_flight: '10%' } }) as PlannedOrder),
      );
    const first = await plan();
    await fleet.carryOut(fleet.deployment('large', 10_000));
    const [image, loss] = [await plan('2'), await seconds(() => bus.ask('whatIf', {}, PLAN_MS))];
    table(
      'What-if',
      ['Work', 'Seconds', 'What-if over that'],
      [
        ['what-if --lose-any-host', loss, 1],
        ['A plan of the first deploy', first, loss / first],
        ['A plan of a new image', image, loss / image],
      ],
    );
  });
}

interface Cluster {
  readonly nats: string;
  readonly api: string;
  readonly user: string;
  readonly token: string;
}

/** A client of the event stream that takes a little ten times a second. */
function slowReader({ api, token }: Cluster): Socket {
  const { hostname, port, host } = new URL(api);
  const socket = connect(Number(port), hostname);
  socket.write(`GET /v1/events/stream?from=start HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${token}\r\n\r\n`);
  return socket.on('data', () => {
    socket.pause();
    void setTimeout(100).then(() => socket.resume());
  });
}

/** A scale of a small deployment, to its end, on a local cluster: every service is in one process there. */
export function beside(): Promise<void> {
  return withCluster(1000, async (billet) => {
    const cluster = JSON.parse(readFileSync(join(billet.home, 'cluster.json'), 'utf8')) as Cluster;
    const client = await BilletClient.connect({ url: cluster.nats, user: cluster.user, password: cluster.token });
    const small = manifestOf([group()], { name: 'small' });
    for (const wanted of [shop(10_000), small]) await billet.ok('-n', '--json', 'deploy', billet.write(wanted));
    let count = 1;
    const scale = (): Promise<number> =>
      medianOf(15, async () => {
        await setTimeout(100);
        return seconds(() =>
          carryOut(client, { id: `scale-${++count}`, type: 'scale', deployment: 'small', group: 'web', count }),
        );
      });
    const alone = await scale();

    const done = new AbortController();
    const plan = { type: 'deploy', deployment: 'shop', manifest: { file: fileOf(shop(10_000, '2')) } } as const;
    const planning = (async () => {
      while (!done.signal.aborted) await planOf(client.bus, plan);
    })();
    const besidePlan = await scale();
    done.abort();
    await planning;

    const readers = Array.from({ length: 150 }, () => slowReader(cluster));
    const besideReaders = await scale();
    const served = readers.filter(({ bytesRead }) => bytesRead > 1000).length;
    for (const reader of readers) reader.destroy();
    await client.close();
    table(
      'A command beside other work',
      ['Beside', 'Seconds', 'Ratio'],
      [
        ['Nothing', alone, 1],
        ['Plans of a new image for 10,000 instances', besidePlan, besidePlan / alone],
        [`150 slow readers of all events, of which ${served} had been sent some`, besideReaders, besideReaders / alone],
      ],
    );
  });
}
