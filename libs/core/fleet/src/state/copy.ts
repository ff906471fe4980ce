import { type FleetCopy, type FleetEvent, hashOf, EventRecorder } from '@billet/contracts';
import { addClaim, setDisk } from './accounts';
import { upsertHosts, evolveFleet, setFailing, setFate } from './evolve';
import { setBar } from './evolve-bars';
import { emptyFleet, type Fleet, hostOf } from './state';

export function copyOfFleet(fleet: Fleet): FleetCopy {
  const claims: FleetCopy['claims'] = [];
  // Claims are copied in the order of their grants, so that each comes after the one whose room it shares.
  for (const { deployment, shape, parked, grant } of fleet.claims.values()) {
    const run = claims.at(-1);
    if (run?.shape === shape && run.deployment === deployment && run.parked === parked) run.claims.push(grant);
    else claims.push({ deployment, shape, parked, claims: [grant] });
  }
  return {
    config: fleet.config,
    hosts: Array.from(fleet.hosts.values(), ({ facts, silent, failing, fate, cordoned, drained }) => ({
      facts,
      silent,
      failing,
      fate,
      cordoned,
      drained,
    })),
    healing: fleet.healing,
    shelving: [...fleet.stoppedInPlace],
    outage: fleet.outage,
    drains: Array.from(fleet.drains.values(), ({ task, disks, until, targets, live }) => ({
      id: task.id,
      command: task.command,
      description: task.description,
      actor: task.actor,
      force: task.force,
      hosts: [...task.hosts],
      disks,
      until,
      targets: Array.from(targets, ([vm, to]) => ({ vm, to })),
      ...(live && { live }),
    })),
    ...(fleet.teams.size > 0 && { teams: [...fleet.teams] }),
    disks: Array.from(fleet.disks.values(), (disk) => ({ ...disk })),
    ...(fleet.pools.size > 0 && { pools: [...fleet.pools], bars: [...fleet.bars.values()] }),
    claims,
  };
}

function resumeDrain(fleet: Fleet, drain: NonNullable<FleetCopy['drains']>[number], now: number): void {
  const { id, command, description, actor, force, hosts, disks, until, targets, live } = drain;
  const recorder = new EventRecorder<FleetEvent>(now, 'scheduler', (event) => evolveFleet(fleet, event));
  const digest = hashOf(id);
  recorder.record({ type: 'TaskAccepted', id, command, digest, description, group: null, force, hosts }, { id, actor });
  recorder.record({ type: 'DrainBegan', id, disks, until, targets, live }, { id, actor });
}

export function fleetFromCopy(copy: FleetCopy, now: number): Fleet {
  const fleet = emptyFleet();
  fleet.config = copy.config;
  fleet.healing = copy.healing;
  fleet.outage = copy.outage ?? null;
  for (const host of copy.shelving ?? []) fleet.stoppedInPlace.add(host);
  upsertHosts(
    fleet,
    copy.hosts.map(({ facts }) => facts),
  );
  for (const { facts, silent, failing, fate, cordoned, drained = false } of copy.hosts) {
    const host = hostOf(fleet, facts.name);
    Object.assign(host, { silent, cordoned, drained });
    setFate(fleet, host, fate);
    if (failing) setFailing(fleet, host, now);
  }
  for (const [deployment, team] of copy.teams ?? []) fleet.teams.set(deployment, team);
  for (const [pool, room] of copy.pools ?? []) fleet.pools.set(pool, room);
  for (const bar of copy.bars ?? []) setBar(fleet, bar.host, bar);
  for (const disk of copy.disks) setDisk(fleet, disk.id, disk);
  for (const { deployment, shape, parked, claims } of copy.claims) {
    for (const grant of claims) addClaim(fleet, deployment, shape, grant, parked);
  }
  // Drains are resumed after the claims are added, since the claims say which deployments a drain waits for.
  for (const drain of copy.drains ?? []) resumeDrain(fleet, drain, now);
  return fleet;
}
