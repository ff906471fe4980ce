import type { AffinityGroup, Autoscale, Balancing, GroupSpec, HealthCheck, UpdateSettings } from '@billet/contracts';
import { CHECK_DEFAULTS, type WrittenGroup, type WrittenManifest } from './manifest-schema';
import { given } from '../schema/fields';
import type { Path, Reader } from '../schema/reader';

/* How a group is updated, checked, and kept together or apart. */

const ONE = { value: 1, percent: false };
const FIVE_MINUTES = { lowMs: 0, highMs: 300_000 };

export function updateOf(shared: WrittenManifest['update'], own: WrittenGroup['update']): UpdateSettings {
  const update = { ...given(shared), ...given(own) };
  return {
    canaries: update.canaries ?? ONE,
    maxInFlight: update.max_in_flight ?? ONE,
    canaryWatch: update.canary_watch_time ?? FIVE_MINUTES,
    updateWatch: update.update_watch_time ?? FIVE_MINUTES,
    serial: update.serial ?? true,
    minInService: update.min_in_service ?? null,
    moveDisks: update.move_disks ?? false,
    strategy: update.strategy ?? 'rolling',
    signalMs: update.wait_for_signal ?? null,
    minSuccessfulPercent: update.min_successful_percent ?? 100,
    onFailure: update.on_failure ?? 'rollback',
  };
}

/**
 * Refuses blue/green for a group with a disk or static IPs: two sets of VMs run at once, and each of those can be in
 * only one.
 */
export function checkBlueGreen(reader: Reader, path: Path, { update, persistentDisk, seats }: GroupSpec): void {
  if (update.strategy !== 'blue-green' || (persistentDisk === 0 && seats.length === 0)) return;
  const holds = persistentDisk > 0 ? 'a persistent disk' : 'static IPs';
  reader.fail(
    path,
    `has ${holds}, so it cannot be updated blue-green: old and new VMs would run together. Give this group update: {strategy: rolling}`,
  );
}

export function balancingOf(reader: Reader, path: Path, { load_balancer: written }: WrittenGroup): Balancing | null {
  if (!written) return null;
  const { name: backend, port, drain_delay: drainDelayMs, drain_timeout: drainTimeoutMs } = written;
  if (drainDelayMs > drainTimeoutMs)
    reader.fail([...path, 'load_balancer', 'drain_delay'], 'is longer than drain_timeout');
  return { backend, port, drainDelayMs, drainTimeoutMs };
}

export function autoscaleOf(reader: Reader, path: Path, group: WrittenGroup, hasDisk: boolean): Autoscale | null {
  if (!group.autoscale) return null;
  const { min, max, target_cpu: targetCpu, target_ram: targetRam, shrink_after: shrinkAfterMs } = group.autoscale;
  const at = [...path, 'autoscale'];
  if (min > max) reader.fail([...at, 'min'], `is more than max, which is ${max}`);
  const targets = { target_cpu: targetCpu, target_ram: targetRam };
  if (targetCpu === undefined && targetRam === undefined) reader.fail(at, 'needs target_cpu, target_ram or both');
  // 0.6 is far more likely to mean 60% than what it says, and at 100% a group could never be seen to need more.
  for (const [key, target = 1] of Object.entries(targets))
    if (target < 1 || target > 90) reader.fail([...at, key], 'must be from 1% to 90%, as in 60%');
  if (group.networks.some(({ static_ips: ips }) => ips?.length))
    reader.fail(at, 'cannot change the count of a group with static IPs');
  if (hasDisk && group.protect_disks) reader.warn(at, 'will never shrink the group, since it has protect_disks');
  else if (hasDisk) reader.warn(at, 'orphans a persistent disk each time that it shrinks the group');
  return {
    min,
    max,
    ...(targetCpu !== undefined && { targetCpu }),
    ...(targetRam !== undefined && { targetRam }),
    shrinkAfterMs,
  };
}

const KEPT_SNAPSHOTS = 24;

export function snapshotsOf(reader: Reader, path: Path, group: WrittenGroup, hasDisk: boolean): GroupSpec['snapshots'] {
  const { snapshots, snapshot_hook: hook } = group;
  if (!snapshots && !hook) return undefined;
  const { every, keep, before_update: beforeUpdate = false } = snapshots ?? {};
  if (!hasDisk)
    reader.warn(
      [...path, snapshots ? 'snapshots' : 'snapshot_hook'],
      'does nothing, since the group has no persistent disk',
    );
  if (keep !== undefined && every === undefined)
    reader.fail([...path, 'snapshots', 'keep'], 'needs "every", since only scheduled snapshots are ever removed');
  return {
    schedule: every === undefined ? null : { everyMs: every, keep: keep ?? KEPT_SNAPSHOTS },
    beforeUpdate,
    hook: hook ? { ...hook.http, timeoutMs: hook.timeout } : null,
  };
}

export function budgetOf(reader: Reader, path: Path, { disruption_budget: budget }: WrittenGroup): GroupSpec['budget'] {
  if (!budget) return null;
  const [first, second] = (['min_available', 'max_unavailable'] as const).flatMap((kind) => {
    const amount = budget[kind];
    return amount ? { kind, amount } : [];
  });
  if (!first || second)
    reader.fail([...path, 'disruption_budget'], 'needs min_available or max_unavailable, and not both');
  return first ?? null;
}

export function checkOf(
  reader: Reader,
  path: Path,
  { health_check: written, load_balancer: balancer }: WrittenGroup,
): HealthCheck | null {
  // A balanced group with no health check gets a TCP one, or its VMs would be sent requests before anything listens.
  const check = written ?? (balancer && { ...CHECK_DEFAULTS, http: undefined, tcp: { port: balancer.port } });
  if (!check) return null;
  const target = check.http ?? check.tcp;
  if (!target || (check.http && check.tcp)) reader.fail([...path, 'health_check'], 'needs http or tcp, and not both');
  const timing = { intervalMs: check.interval, timeoutMs: check.timeout, unhealthyAfter: check.unhealthy_threshold };
  return {
    port: target?.port ?? 0,
    path: check.http?.path ?? null,
    ...timing,
    healthyAfter: check.healthy_threshold,
    graceMs: check.grace_period,
  };
}

/** Refuses strict affinity groups that could fit no fleet, since all of their members have to be on one host. */
export function checkStrictGroups(
  reader: Reader,
  groups: readonly { spec: GroupSpec; path: Path }[],
  known: readonly AffinityGroup[],
): void {
  const strict = (spec: GroupSpec, type: AffinityGroup['type']): string[] =>
    known
      .filter((one) => one.strict && one.type === type && spec.affinityGroups.includes(one.name))
      .map(({ name }) => name);
  const unvisited = new Set(
    groups.filter(({ spec }) => spec.instances > 0 && strict(spec, 'host-affinity').length > 0),
  );
  for (const first of unvisited) {
    const bonds = new Set(strict(first.spec, 'host-affinity'));
    const members: GroupSpec[] = [];
    for (const bond of bonds) {
      for (const one of unvisited) {
        if (!one.spec.affinityGroups.includes(bond)) continue;
        unvisited.delete(one);
        members.push(one.spec);
        for (const further of strict(one.spec, 'host-affinity')) bonds.add(further);
      }
    }
    const together = `puts ${members.map(({ name }) => name).join(' and ')} on one host, by the strict group ${[...bonds].join(' and ')}`;
    const apart = members.flatMap((spec) =>
      strict(spec, 'host-anti-affinity').flatMap((name) => (spec.instances > 1 ? [name, name] : [name])),
    );
    const clash = apart.find((name, position) => apart.indexOf(name) !== position);
    const zones = new Set(members.flatMap(({ azs, instances }) => azs.toSorted().slice(0, instances)));
    const path = [...first.path, 'affinity_groups'];
    if (clash !== undefined) reader.fail(path, `${together}, while the strict group ${clash} keeps them apart`);
    else if (zones.size > 1)
      reader.fail(
        path,
        `${together}, while they are spread over zones ${[...zones].join(' and ')}. Give them one zone`,
      );
  }
}
