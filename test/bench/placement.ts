import { execFileSync } from 'node:child_process';
import { LIMITS } from '@billet/contracts';
import { medianOf, seconds, table } from './report';
import { ask, askNova, claimRequest, type HostSpec, type RequestSpec, schedulerOver, shapeOf } from './workload';

const hostsOf = (count: number): HostSpec[] =>
  Array.from({ length: count }, (_, i) => ({
    name: `h${i}`,
    capacity: { cpu: 64, ram: 262_144, disk: 2_000_000 },
    architectures: ['x86_64'],
    aggregates: [
      [
        ['tier', 'prod'],
        ['generation', String(1 + (i % 8))],
      ],
    ],
  }));

const ONE_SHAPE: RequestSpec[] = [
  { size: { cpu: 1, ram: 512, disk: 1024 }, architecture: 'x86_64', extraSpecs: [['tier', 'prod']] },
];

/** No two in a row are alike, so none gains from the one before it. */
const MIXED_SHAPES: RequestSpec[] = Array.from({ length: 60 }, (_, i) => ({
  size: { cpu: 1 + (i % 4), ram: 512 * (1 + (i % 5)), disk: 1024 * (1 + (i % 3)) },
  architecture: 'x86_64',
  extraSpecs: [
    ['tier', 'prod'],
    ['generation', `>= ${1 + (i % 3)}`],
  ],
}));

/** Seconds to place the VMs on a fleet that starts empty. */
function place(
  hosts: readonly HostSpec[],
  requests: readonly RequestSpec[],
  vms: number,
  batch: number,
): Promise<number> {
  const core = schedulerOver(hosts);
  const shapes = requests.map((request, i) => shapeOf(request, `group-${i}`));
  return seconds(() => {
    for (let first = 0; first < vms; first += batch) {
      const shape = shapes[(first / batch) % shapes.length];
      const granted =
        shape &&
        ask(
          core,
          shape,
          Array.from({ length: batch }, (_, i) => claimRequest(first + i)),
        )?.granted.length;
      if (granted !== batch) throw new Error('a request was refused');
    }
  });
}

/** In a process of its own, so that the peak of memory is this work's. */
export async function largeFleet(): Promise<void> {
  const spent = await place(hostsOf(10_000), ONE_SHAPE, 100_000, LIMITS.batch);
  console.log(JSON.stringify([spent, process.resourceUsage().maxRSS / 1024]));
}

export async function placement(): Promise<void> {
  const rows: [string, number, number, number, number][] = [];
  for (const [work, requests, vms, batch] of [
    ['Batches of one shape', ONE_SHAPE, 50_000, LIMITS.batch],
    ['Single requests, 60 shapes', MIXED_SHAPES, 3000, 1],
  ] as const) {
    for (const hosts of [1000, 10_000].map(hostsOf)) {
      const billet = vms / (await medianOf(3, () => place(hosts, requests, vms, batch)));
      const nova = Number(askNova('rate', { hosts, requests, batch, seconds: 6 }));
      rows.push([work, hosts.length, billet, nova, billet / nova]);
    }
  }
  table('Placements a second', ['Work', 'Hosts', 'Billet', 'Nova', 'Ratio'], rows);
  const [spent, megabytes] = JSON.parse(
    execFileSync(process.execPath, [process.argv[1] ?? '', 'large-fleet']).toString(),
  ) as [number, number];
  table(
    'At scale',
    ['Measure', 'Result'],
    [
      ['100,000 VMs on 10,000 hosts, seconds', spent],
      ['The same, peak memory of the process in MB', megabytes],
      ['Cost of one placement in a batch, 10,000 hosts to 1,000', (rows[0]?.[2] ?? NaN) / (rows[1]?.[2] ?? NaN)],
    ],
  );
}
