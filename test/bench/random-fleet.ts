import { EMPTY_CLOUD_CONFIG, groupBy, RESOURCES, type Shape, type Size } from '@billet/contracts';
import { type Fleet, FleetCore, fleetFromCopy } from '@billet/fleet';

/* Fleets to consolidate, and first-fit-decreasing from scratch to hold the result against. It shares no code with the planner. */

const IMAGE = { format: 'qcow2', architecture: 'x86_64', hypervisor: null };
const NEVER = { resendMs: Infinity, refreshMs: Infinity, heartbeatMs: Infinity, graceMs: 0 };

/** Two zones, one to three sizes of host, filled 20% to 80% by the scheduler itself. Some groups have disks or keep apart. */
export function randomFleet(seed: number, hostCount: number): Fleet {
  let chance = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  const random = (): number => (chance = (chance * 48_271) % 2_147_483_647) / 2_147_483_647;
  const pick = <T>(choices: readonly T[]): T => choices[Math.floor(random() * choices.length)] as T;
  const rams = [32, 64, 128].slice(0, pick([1, 1, 2, 3]));
  const hosts = Array.from({ length: hostCount }, (_, i) => {
    const ram = pick(rams);
    const kind = {
      networks: null,
      imageFormats: ['qcow2'],
      architectures: ['x86_64'],
      hypervisor: 'qemu',
      accelerator: 'simulated' as const,
    };
    const facts = { name: `h${i}`, az: `z${i % 2}`, capacity: { cpu: ram / 8, ram: ram * 1024, disk: 1e7 }, ...kind };
    return { facts, silent: false, failing: false, fate: null, cordoned: false };
  });
  const affinityGroups = Array.from({ length: 20 }, (_, i) => ({
    name: `apart-${i}`,
    type: 'host-anti-affinity' as const,
    strict: true,
  }));
  const scheduler = { ...EMPTY_CLOUD_CONFIG.scheduler, algorithm: pick(['spread', 'spread', 'random'] as const) };
  const config = { ...EMPTY_CLOUD_CONFIG, scheduler, affinityGroups };
  const core = new FleetCore(fleetFromCopy({ config, hosts, healing: true, disks: [], claims: [] }, 0), NEVER);
  const sizes = pick([
    [1, 2, 4, 8],
    [2, 4, 8, 16],
    [1, 3, 6, 12],
    [2, 5, 7, 11, 20],
  ]);
  let budget = (0.2 + 0.6 * random()) * hosts.reduce((sum, { facts }) => sum + facts.capacity.ram, 0);
  for (let group = 0; budget > 0; group++) {
    const [gib, count, kind] = [pick(sizes), pick([1, 2, 3, 6]), random()];
    const size = { cpu: Math.ceil(gib / pick([2, 4, 4])), ram: gib * 1024, disk: 10_000 };
    const shape: Shape = {
      group: `g${group}`,
      size,
      image: IMAGE,
      networks: [],
      extraSpecs: [],
      affinityGroups: kind < 0.15 ? [pick(affinityGroups).name] : [],
    };
    const vms = Array.from({ length: count }, (_, index) => {
      const id = `${group}-${index}`;
      const disk = kind > 0.96 ? { id, size: 1000, fresh: true, copyOf: null } : null;
      return {
        vm: id,
        instance: id,
        index,
        az: `z${(group + index) % 2}`,
        elsewhere: [],
        after: null,
        beside: null,
        avoid: [],
        ips: [],
        disk,
      };
    });
    const body = {
      deployment: 'shop',
      asOf: 0,
      task: null,
      together: false,
      requests: [{ shape, vms }],
      reviews: [],
      releases: [],
      disks: [],
    };
    core.decide([{ kind: 'ask', body }], 0);
    budget -= count * size.ram;
  }
  return core.state;
}

export interface Packed {
  /** Hosts with no VM. */
  readonly free: number;
  readonly moves: number;
  /** Rules that the packing breaks. */
  readonly faults: readonly string[];
}

/** Judges a host for each VM. */
export function judge(fleet: Fleet, hostOf: (vm: string) => string | undefined): Packed {
  const claims = [...fleet.claims.values()].map((claim) => ({
    ...claim,
    to: hostOf(claim.grant.vm) ?? claim.grant.host,
  }));
  const byHost = groupBy(claims, ({ to }) => to);
  const faults: string[] = [];
  for (const [name, guests] of byHost) {
    const { config, facts } = fleet.hosts.get(name) ?? {};
    const groups = guests.flatMap(({ shape }) => shape.affinityGroups);
    const over = RESOURCES.find(
      (one) => guests.reduce((sum, { shape }) => sum + shape.size[one], 0) > (config?.limit[one] ?? 0),
    );
    if (over) faults.push(`${name} is out of ${over}`);
    if (new Set(groups).size < groups.length) faults.push(`${name} breaks anti-affinity`);
    for (const { grant } of guests)
      if ((grant.disk && grant.host !== name) || fleet.hosts.get(grant.host)?.facts.az !== facts?.az)
        faults.push(`${grant.vm} may not be on ${name}`);
  }
  return {
    free: fleet.hosts.size - byHost.size,
    moves: claims.filter(({ grant, to }) => grant.host !== to).length,
    faults,
  };
}

/** Pinned VMs stay, and their hosts are filled first, then the largest. Null if it cannot place every VM. */
export function firstFitDecreasing(fleet: Fleet): Packed | null {
  const claims = [...fleet.claims.values()].sort(
    (a, b) =>
      Number(!a.grant.disk) - Number(!b.grant.disk) ||
      b.shape.size.ram - a.shape.size.ram ||
      b.shape.size.cpu - a.shape.size.cpu,
  );
  const pinned = new Set(claims.filter(({ grant }) => grant.disk).map(({ grant }) => grant.host));
  const bins = [...fleet.hosts.values()]
    .sort(
      (a, b) => Number(pinned.has(b.name)) - Number(pinned.has(a.name)) || b.facts.capacity.ram - a.facts.capacity.ram,
    )
    .map((host) => ({ host, left: { ...host.config.limit } satisfies Size, groups: new Set<string>() }));
  const chosen = new Map<string, string>();
  for (const { grant, shape } of claims) {
    const az = fleet.hosts.get(grant.host)?.facts.az;
    const bin = bins.find(({ host, left, groups }) =>
      grant.disk
        ? host.name === grant.host
        : host.facts.az === az &&
          RESOURCES.every((one) => shape.size[one] <= Math.min(left[one], host.facts.capacity[one])) &&
          !shape.affinityGroups.some((one) => groups.has(one)),
    );
    if (!bin) return null;
    for (const one of RESOURCES) bin.left[one] -= shape.size[one];
    for (const one of shape.affinityGroups) bin.groups.add(one);
    chosen.set(grant.vm, bin.host.name);
  }
  return judge(fleet, (vm) => chosen.get(vm));
}
