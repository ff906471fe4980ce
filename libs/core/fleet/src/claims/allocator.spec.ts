import {
  ALGORITHMS,
  byName,
  type ClaimRequest,
  EMPTY_CLOUD_CONFIG,
  type FleetCopy,
  type HostFacts,
  PACE,
  type Shape,
} from '@billet/contracts';
import { type Demand, FILTERS, type Host, profileOf } from '@billet/placement';
import fc from 'fast-check';
import { copyOfFleet, fleetFromCopy } from '../state/copy';
import { demandOf, inViewOf } from './demands';
import { FleetCore, PENALTY_MS } from '../fleet-core';
import type { Fleet } from '../state/state';
import { hostViews } from '../views/views';

const facts = (name: string, more: Partial<HostFacts> = {}): HostFacts => ({
  name,
  az: 'z1',
  capacity: { cpu: 4, ram: 8192, disk: 50000 },
  networks: null,
  imageFormats: ['qcow2'],
  architectures: ['x86_64'],
  hypervisor: 'qemu',
  accelerator: 'simulated',
  ...more,
});

const shapeOf = (more: Partial<Shape> = {}, ram = 1024): Shape => ({
  group: 'web',
  size: { cpu: 1, ram, disk: 1000 },
  image: { format: 'qcow2', architecture: 'x86_64', hypervisor: null },
  networks: [],
  extraSpecs: [],
  affinityGroups: [],
  ...more,
});

const request = (vm: string, more: Partial<ClaimRequest> = {}): ClaimRequest => ({
  vm,
  instance: 'i',
  index: 0,
  az: 'z1',
  after: null,
  beside: null,
  elsewhere: [],
  avoid: [],
  ips: [],
  disk: null,
  ...more,
});

function scheduler(hosts: FleetCopy['hosts'], config = EMPTY_CLOUD_CONFIG) {
  const core = new FleetCore(fleetFromCopy({ config, hosts, disks: [], claims: [] }, 0), PACE);
  const ask = (asOf: number, more: object) => {
    const body = {
      deployment: 'shop',
      asOf,
      task: null,
      together: false,
      requests: [],
      reviews: [],
      releases: [],
      disks: [],
      ...more,
    };
    const { events, notices } = core.decide([{ kind: 'ask', body }], 0);
    return { events, answer: notices.find((notice) => notice.kind === 'answer')?.body };
  };
  return {
    core,
    fleet: core.state,
    claim: (asOf: number, shape: Shape, ...vms: ClaimRequest[]) => ask(asOf, { requests: [{ shape, vms }] }),
    release: (asOf: number, vm: string, failed = false) =>
      ask(asOf, { releases: [{ vm, failed, keepAddresses: false }] }),
  };
}

const up = (...names: string[]) => names.map((name) => ({ facts: facts(name), silent: false, failing: false }));

describe('claims', () => {
  it('answers a repeated request with the same claim, and no event', () => {
    const { claim } = scheduler(up('h1', 'h2'));
    const first = claim(1, shapeOf(), request('a'));
    expect(claim(1, shapeOf(), request('a'))).toEqual({ events: [], answer: first.answer });
  });

  it('keeps a release final when it overtakes its request', () => {
    const { claim, release, fleet } = scheduler(up('h1'));
    release(2, 'a');
    expect(claim(1, shapeOf(), request('a'))).toEqual({ events: [], answer: undefined });
    expect(fleet.claims.size).toBe(0);
  });

  it.each([
    ['old', 2048],
    ['new', 6144],
  ])('holds the larger size for a VM and its successor, and the right one once the %s goes', (gone, left) => {
    const { claim, release, fleet } = scheduler(up('h1'));
    claim(1, shapeOf({}, 6144), request('old'));
    claim(2, shapeOf({}, 2048), request('new', { after: 'old' }));
    expect(fleet.hosts.get('h1')!.used.ram).toBe(6144);
    release(3, gone);
    expect(fleet.hosts.get('h1')!.used.ram).toBe(left);
  });

  it('ranks a host last after a failed create, until it is forgiven', () => {
    const { claim, release, core } = scheduler(up('h1', 'h2'));
    const placed = (asOf: number, vm: string) => claim(asOf, shapeOf(), request(vm)).answer!.granted[0]!.host;
    expect(placed(1, 'a')).toBe('h1');
    release(2, 'a', true);
    expect([placed(3, 'b'), placed(4, 'c')]).toEqual(['h2', 'h2']);
    core.decide([], PENALTY_MS);
    expect(placed(5, 'd')).toBe('h1');
  });

  it('draws hosts evenly at random, and the same ones for the same seed', () => {
    const drawn = (seed: number) => {
      const { claim } = scheduler(up('h1', 'h2', 'h3', 'h4'), {
        ...EMPTY_CLOUD_CONFIG,
        scheduler: { ...EMPTY_CLOUD_CONFIG.scheduler, algorithm: 'random', seed },
      });
      const vms = Array.from({ length: 2000 }, (_, index) => request(`vm-${index}`, { index }));
      return claim(1, shapeOf({ size: { cpu: 0, ram: 0, disk: 0 } }), ...vms).answer!.granted.map(({ host }) => host);
    };
    expect(drawn(1)).toEqual(drawn(1));
    expect(drawn(1)).not.toEqual(drawn(2));
    for (const host of ['h1', 'h2', 'h3', 'h4'])
      expect(Math.abs(drawn(1).filter((one) => one === host).length - 500)).toBeLessThan(70);
  });
});

/** The rules as they are written: every filter on every host, then a sort. It counts VMs from the claims themselves. */
function naivePick(fleet: Fleet, demand: Demand, replaced: string | null) {
  const staying = [...fleet.claims.values()].filter(
    ({ grant, successors }) => grant.vm !== replaced && successors.length === 0,
  );
  const on = (host: Host) => staying.filter(({ grant }) => grant.host === host.name);
  const members = (host: Host, name: string) =>
    demand.profile.shape.affinityGroups.includes(name)
      ? on(host).filter(({ shape }) => shape.affinityGroups.includes(name)).length
      : 0;
  const free = (host: Host) => host.config.limit.ram - host.used.ram;
  const algorithm = fleet.config!.scheduler.algorithm;
  const keys = (host: Host) => [
    Number(host.failing),
    members(host, 'shy') - members(host, 'close'),
    ...(algorithm === 'spread'
      ? [on(host).filter(({ shape }) => shape.group === demand.profile.shape.group).length, -free(host)]
      : algorithm === 'pack'
        ? [free(host)]
        : []),
  ];
  const order = (a: Host, b: Host) =>
    keys(a)
      .map((key, i) => key - keys(b)[i]!)
      .find((difference) => difference !== 0) ?? byName(a.name, b.name);
  return [...fleet.hosts.values()]
    .filter((host) => FILTERS.every((filter) => filter.admits(host, demand)))
    .sort(order)[0]?.name;
}

it('picks exactly what a naive filter and sort picks, and keeps its books right', () => {
  const affinityGroups = [
    ['apart', 'host-anti-affinity', true],
    ['shy', 'host-anti-affinity', false],
    ['close', 'host-affinity', false],
    ['together', 'host-affinity', true],
  ].map(([name, type, strict]) => ({ name, type, strict }) as never);
  const hosts = fc.array(
    fc.record({
      az: fc.constantFrom('z1', 'z1', 'z2'),
      ram: fc.constantFrom(4096, 8192, 16384),
      format: fc.constantFrom('qcow2', 'qcow2', 'vmdk'),
      fate: fc.nat(9),
    }),
    { minLength: 2, maxLength: 12, size: 'max' },
  );
  const run = fc.record({
    group: fc.constantFrom('web', 'db'),
    ram: fc.constantFrom(512, 1024, 3072),
    joins: fc.oneof(fc.subarray(['shy', 'close']), fc.subarray(['apart', 'shy', 'close', 'together'])),
    tier: fc.boolean(),
    az: fc.constantFrom('z1', 'z1', 'z2'),
    steps: fc.array(
      fc.tuple(fc.constantFrom('new', 'new', 'new', 'new', 'after', 'beside', 'release', 'avoid', 'disk'), fc.nat()),
      { minLength: 1, maxLength: 20, size: 'max' },
    ),
  });
  const property = fc.property(
    hosts,
    fc.constantFrom(...ALGORITHMS.filter((one) => one !== 'random')),
    fc.array(run, { minLength: 1, maxLength: 6 }),
    (drawn, algorithm, runs) => {
      const aggregates = [
        {
          name: 'fast',
          hosts: ['h0', 'h2', 'h5'],
          metadata: [['tier', 'fast']] as [string, string][],
          exclusive: false,
          overcommit: { ram: 1.5 },
        },
      ];
      const { fleet, claim, release } = scheduler(
        drawn.map(({ az, ram, format, fate }, i) => ({
          facts: facts(`h${i}`, { az, capacity: { cpu: 4, ram, disk: 50000 }, imageFormats: [format] }),
          silent: fate === 0,
          failing: fate === 1,
        })),
        {
          ...EMPTY_CLOUD_CONFIG,
          affinityGroups,
          aggregates,
          scheduler: { ...EMPTY_CLOUD_CONFIG.scheduler, algorithm },
        },
      );
      let version = 0;
      for (const { group, ram, joins, tier, az, steps } of runs) {
        const shape = shapeOf({ group, affinityGroups: joins, extraSpecs: tier ? [['tier', 'fast']] : [] }, ram);
        for (const [kind, number] of steps) {
          const settled = [...fleet.claims.values()].filter(
            ({ grant, successors }) => successors.length === 0 && !fleet.claims.has(grant.after ?? grant.beside ?? ''),
          );
          const other = settled[number % settled.length]?.grant.vm ?? null;
          if (kind === 'release') {
            release(++version, [...fleet.claims.keys()][number % fleet.claims.size] ?? 'none');
            continue;
          }
          const extras = {
            new: {},
            after: { after: other },
            beside: { beside: other },
            avoid: { avoid: [`h${number % 4}`] },
            disk: { disk: { id: `d${version}`, size: 20000, fresh: true, copyOf: null } },
          };
          const wanted = request(`vm-${++version}`, { az, ...extras[kind] });
          const expected = inViewOf(fleet, wanted, () =>
            naivePick(
              fleet,
              demandOf(fleet, profileOf('shop', shape, affinityGroups), wanted),
              wanted.after ?? wanted.beside,
            ),
          );
          expect(claim(version, shape, wanted).answer!.granted[0]?.host).toBe(expected);
        }
      }
      expect(hostViews(fleetFromCopy(copyOfFleet(fleet), 0))).toEqual(hostViews(fleet));
      for (const vm of [...fleet.claims.keys()]) release(++version, vm);
      expect(
        [...fleet.hosts.values()].filter(
          ({ used, members, stayingVms }) => used.ram !== 0 || members.size + stayingVms.size > 0,
        ),
      ).toEqual([]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 400 });
});
