import { execFileSync } from 'node:child_process';
import { Billet } from '../support/billet';
import { cloudConfig, host, manifest } from '../support/fixtures';
import { medianOf, seconds, table } from './report';

/* Whole commands, as a user waits for them. */

const RUNS = 3;

export async function withCluster<T>(
  hosts: number,
  use: (billet: Billet, upSeconds: number) => Promise<T>,
): Promise<T> {
  const billet = new Billet();
  const racks = ['z1', 'z2'].map((az) => host(az, az, { count: hosts / 2, cpu: 64, ram: 262_144 }));
  const fleet = billet.write({
    hosts: racks,
    images: ['1', '2'].map((version) => ({ os: 'app', version, boot_ms: 50 })),
  });
  try {
    const upSeconds = await seconds(() => billet.ok('up', '--simulate', fleet, '--detach'));
    await billet.ok('update-cloud-config', billet.write(cloudConfig()));
    return await use(billet, upSeconds);
  } finally {
    await billet.ok('down');
    billet.removeFolder();
  }
}

export const shop = (instances: number, version = '1', inFlight: string | number = 1): object =>
  manifest({ instances, azs: ['z1', 'z2'], update: { max_in_flight: inFlight } }, version);

export async function commands(): Promise<void> {
  const billet = new Billet();
  const timed = (...args: string[]): Promise<number> => medianOf(5, () => seconds(() => billet.run(...args)));
  const bomb = [
    'l0: &l0 x',
    ...Array.from({ length: 30 }, (_, i) => `l${i + 1}: &l${i + 1} [${Array<string>(10).fill(`*l${i}`).join()}]`),
  ].join('\n');
  const node = await medianOf(5, () => seconds(() => execFileSync(process.execPath, ['-e', ''])));
  const rows: [string, number][] = [
    ['`billet --help`', await timed('--help')],
    ['`billet instances`, with no cluster', await timed('instances')],
    ['`billet plan`, refusing an alias bomb', await timed('plan', billet.write(bomb))],
    [
      '`billet up --detach`, 100 simulated hosts',
      await medianOf(RUNS, () => withCluster(100, (_, up) => Promise.resolve(up))),
    ],
    [
      '`billet deploy`, until 1,000 instances run on them',
      await medianOf(RUNS, () =>
        withCluster(100, (one) => seconds(() => one.ok('-n', 'deploy', one.write(shop(1000))))),
      ),
    ],
  ];
  billet.removeFolder();
  table(
    'Commands',
    ['Command', 'Seconds', 'Times a bare start of Node'],
    rows.map(([what, spent]) => [what, spent, spent / node]),
  );
}

export async function plans(): Promise<void> {
  const measure = (instances: number): Promise<number[]> =>
    withCluster(instances / 10, async (billet) => {
      const plan = (wanted: object): Promise<number> =>
        medianOf(RUNS, () => seconds(() => billet.ok('plan', billet.write(wanted))));
      const first = await plan(shop(instances));
      await billet.ok('-n', '--json', 'deploy', billet.write(shop(instances)));
      return [
        first,
        await plan(shop(instances)),
        await plan(shop(instances, '2', '10%')),
        await plan(shop(instances, '2')),
      ];
    });
  const [small, large] = [await measure(1000), await measure(10_000)];
  const names = ['A first deploy', 'No change', 'A new image, 10% at a time', 'A new image, one at a time'];
  table(
    'Seconds for `billet plan`, with ten instances a host',
    ['Plan', '1,000 instances', '10,000 instances', 'Ratio'],
    names.map((name, i) => [name, small[i] ?? NaN, large[i] ?? NaN, (large[i] ?? NaN) / (small[i] ?? NaN)]),
  );
}
