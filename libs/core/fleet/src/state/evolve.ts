import {
  bug,
  countEvent,
  entry,
  type EventOf,
  evolveTasks,
  type Fate,
  type FleetEvent,
  type HostFacts,
  type Recorded,
  type Release,
  toggle,
} from '@billet/contracts';
import { aggregatesByHost, newHost, hostConfigOf } from '@billet/placement';
import { growDisk } from '../claims/growths';
import { handOver, keepOrphan } from '../claims/migrations';
import { addClaim, amend, assignDisk, removeClaim, setDisk } from './accounts';
import { logKeyOf } from '../hosts/drains';
import { evolveBars } from './evolve-bars';
import { evolveDiskJobs } from './evolve-disk-jobs';
import { configOf, type Fleet, type FleetHost, hostOf } from './state';

/** Adds hosts, or updates their facts. */
export function upsertHosts(fleet: Fleet, hosts: readonly HostFacts[]): void {
  const config = configOf(fleet);
  const aggregates = aggregatesByHost(config);
  for (const facts of hosts) {
    const hostConfig = hostConfigOf(facts, config, aggregates.get(facts.name) ?? []);
    const known = fleet.hosts.get(facts.name);
    if (known && known.facts.az !== facts.az) fleet.rezoned.add(known);
    if (known) Object.assign(known, { facts, config: hostConfig });
    else
      fleet.hosts.set(
        facts.name,
        Object.assign(newHost(facts, hostConfig), {
          order: 0,
          since: 0,
          failedAt: 0,
          drained: false,
          fate: null,
          fenceError: null,
          pooledVms: 0,
        }),
      );
  }
  fleet.rearranged = true;
}

export function setFailing(fleet: Fleet, host: FleetHost, failedAt: number | null): void {
  host.failing = failedAt !== null;
  host.failedAt = failedAt ?? 0;
  toggle(fleet.failingHosts, host, host.failing);
  fleet.changedHosts.add(host);
}

export function setFate(fleet: Fleet, host: FleetHost, fate: Fate | null): void {
  Object.assign(host, { fate, fenceError: null });
  toggle(fleet.writtenOff, host, fate !== null);
}

function fallSilent(fleet: Fleet, host: FleetHost, order: number, at: number): void {
  // A fenced host that falls silent again may have run in between, so it has to be fenced again.
  if (host.fate === 'fenced') setFate(fleet, host, 'lost');
  Object.assign(host, { order, since: host.silent ? host.since : at, silent: true });
}

function cordon(fleet: Fleet, names: readonly string[], cordoned: boolean): void {
  for (const host of names.map((name) => hostOf(fleet, name))) {
    host.cordoned = cordoned;
    host.drained &&= cordoned;
    if (!cordoned) fleet.stoppedInPlace.delete(host.name);
  }
  fleet.rearranged = true;
}

function beginDrain(fleet: Fleet, { id, disks, until, targets, live }: EventOf<'DrainBegan'>): void {
  const task = fleet.tasks.get(id) ?? bug(`DrainBegan names unknown task ${id}`);
  const hosts = new Set(task.hosts);
  const planned = new Map(targets.map(({ vm, to }) => [vm, to]));
  const deployments = new Set<string>();
  const shifts = new Map<string, string[]>();
  for (const {
    grant: { vm, host },
    deployment,
    parked,
  } of fleet.claims.values()) {
    if (parked || !(hosts.has(host) || planned.has(vm))) continue;
    deployments.add(deployment);
    if (!hosts.has(host)) entry(shifts, host, () => []).push(vm);
  }
  fleet.drains.set(id, {
    task,
    hosts,
    claims: [...hosts].reduce((sum, name) => sum + hostOf(fleet, name).vms, 0),
    disks,
    until,
    live: live ?? false,
    deployments,
    targets: planned,
    shifts,
    told: new Map(),
  });
  cordon(fleet, task.hosts, true);
  for (const host of disks === 'in-place' ? hosts : []) fleet.stoppedInPlace.add(host);
}

function release(fleet: Fleet, { vm, failed, keepAddresses, orphan }: Release, at: number): void {
  const claim = fleet.claims.get(vm);
  if (!claim) return;
  if (failed) setFailing(fleet, hostOf(fleet, claim.grant.host), at);
  if (orphan !== undefined) keepOrphan(fleet, claim, orphan, at);
  if (keepAddresses) amend(fleet, claim, () => (claim.parked = true));
  else removeClaim(fleet, claim);
}

export const UNKNOWN_OWNER = { deployment: 'unknown', group: 'unknown', instance: 'unknown' };

export function evolveFleet(fleet: Fleet, event: Recorded<FleetEvent>): void {
  countEvent(fleet, event);
  if ('asOf' in event) fleet.asOf.set(event.deployment, event.asOf);
  switch (event.type) {
    case 'TaskAccepted':
    case 'TaskFaltered':
      evolveTasks(fleet, event);
      break;
    case 'TaskEnded':
      fleet.drains.delete(evolveTasks(fleet, event).id);
      fleet.deletions.delete(event.id);
      break;
    case 'HostsCordoned':
    case 'HostsUncordoned':
      cordon(fleet, event.hosts, event.type === 'HostsCordoned');
      break;
    case 'DrainBegan':
      beginDrain(fleet, event);
      break;
    case 'DrainHeldUp':
      for (const one of event.stragglers) fleet.drains.get(event.id)?.told.set(one.instance, logKeyOf(one));
      break;
    case 'DrainAdvanced':
      break;
    case 'HostsDrained':
      for (const name of event.hosts) hostOf(fleet, name).drained = true;
      break;
    case 'CloudConfigUpdated':
      fleet.config = event.config;
      upsertHosts(
        fleet,
        Array.from(fleet.hosts.values(), (host) => host.facts),
      );
      break;
    case 'DeploymentAssigned':
      if (event.team === null) fleet.teams.delete(event.deployment);
      else fleet.teams.set(event.deployment, event.team);
      break;
    case 'ImageRegistered':
      fleet.images.push(event.image);
      break;
    case 'ImageDeleted':
      fleet.images = fleet.images.filter(({ os, version }) => os !== event.image.os || version !== event.image.version);
      fleet.deletedImages.set(event.task, event.image.sha256);
      break;
    case 'HostsHeard':
      upsertHosts(
        fleet,
        event.hosts.map(({ facts }) => facts),
      );
      for (const { facts, order } of event.hosts) {
        Object.assign(hostOf(fleet, facts.name), { silent: false, order, since: event.at });
        setFate(fleet, hostOf(fleet, facts.name), null);
      }
      break;
    case 'HostsFellSilent':
      for (const { name, order } of event.hosts) fallSilent(fleet, hostOf(fleet, name), order, event.at);
      fleet.rearranged = true;
      break;
    case 'HostsWrittenOff':
      for (const name of event.hosts) setFate(fleet, hostOf(fleet, name), event.fate);
      break;
    case 'FenceFailed':
      hostOf(fleet, event.host).fenceError = event.error;
      break;
    case 'HealingSwitched':
      fleet.healing = event.on;
      break;
    case 'OutageNoticed':
      fleet.outage = event.outage;
      break;
    case 'OutageEnded':
      fleet.outage = null;
      fleet.outageEndedAt = event.at;
      break;
    case 'HostForgiven':
      setFailing(fleet, hostOf(fleet, event.host), null);
      break;
    case 'ClaimsGranted':
      for (const grant of event.claims) {
        assignDisk(fleet, addClaim(fleet, event.deployment, event.shape, grant));
        hostOf(fleet, grant.host).drained = false;
      }
      break;
    case 'ClaimsAmended':
      for (const vm of event.vms) {
        const claim = fleet.claims.get(vm) ?? bug(`ClaimsAmended names unknown claim ${vm}`);
        amend(fleet, claim, () => (claim.shape = event.shape));
        const disk = claim.grant.disk && fleet.disks.get(claim.grant.disk.id);
        if (disk?.orphanedAt === null) disk.group = event.shape.group;
      }
      break;
    case 'ClaimsReleased':
      for (const one of event.releases) release(fleet, one, event.at);
      break;
    case 'ClaimsHandedOver':
      handOver(fleet, event);
      break;
    case 'DiskGrown':
      growDisk(fleet, event);
      break;
    case 'DisksReturned':
      for (const { disk: id, unused } of event.disks) {
        const disk = fleet.disks.get(id);
        if (disk) setDisk(fleet, id, unused ? undefined : { ...disk, orphanedAt: event.at });
      }
      break;
    case 'DisksFound':
      for (const disk of event.disks)
        setDisk(fleet, disk.id, { ...disk, ...UNKNOWN_OWNER, orphanedAt: event.at, deleting: false });
      break;
    case 'DiskDeletionOrdered':
      if (event.task !== null) fleet.deletions.set(event.task, event.disk);
      setDisk(fleet, event.disk, {
        ...(fleet.disks.get(event.disk) ?? bug(`unknown disk ${event.disk}`)),
        deleting: true,
      });
      break;
    case 'DiskDeleted':
      setDisk(fleet, event.disk, undefined);
      fleet.lastOutcomes.delete(event.disk);
      break;
    case 'PoolMeasured':
      fleet.pools.set(event.pool, event.room);
      break;
    case 'BarOrdered':
    case 'HostBarred':
    case 'BarLiftOrdered':
    case 'BarLifted':
    case 'BarFailed':
      evolveBars(fleet, event);
      break;
    default:
      evolveDiskJobs(fleet, event);
  }
}
