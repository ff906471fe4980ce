import type { FleetCopy } from '@billet/contracts';
import { addClaim, setDisk } from './accounts';
import { enrol, setFailing, setFate } from './evolve';
import { emptyFleet, type Fleet, hostOf } from './state';

export function copyOfFleet(fleet: Fleet): FleetCopy {
  const claims: FleetCopy['claims'] = [];
  // In the order of their grants, so that a claim comes after the one whose room it shares.
  for (const { deployment, shape, parked, grant } of fleet.claims.values()) {
    const run = claims.at(-1);
    if (run?.shape === shape && run.deployment === deployment && run.parked === parked) run.claims.push(grant);
    else claims.push({ deployment, shape, parked, claims: [grant] });
  }
  return {
    config: fleet.config,
    hosts: Array.from(fleet.hosts.values(), ({ facts, silent, failing, fate, cordoned }) => ({
      facts,
      silent,
      failing,
      fate,
      cordoned,
    })),
    healing: fleet.healing,
    shelving: [...fleet.shelving],
    disks: Array.from(fleet.disks.values(), (disk) => ({ ...disk })),
    claims,
  };
}

export function fleetFromCopy(copy: FleetCopy, now: number): Fleet {
  const fleet = emptyFleet();
  fleet.config = copy.config;
  fleet.healing = copy.healing;
  for (const host of copy.shelving ?? []) fleet.shelving.add(host);
  enrol(
    fleet,
    copy.hosts.map(({ facts }) => facts),
  );
  for (const { facts, silent, failing, fate, cordoned } of copy.hosts) {
    const host = hostOf(fleet, facts.name);
    Object.assign(host, { silent, cordoned });
    setFate(fleet, host, fate);
    if (failing) setFailing(fleet, host, now);
  }
  for (const disk of copy.disks) setDisk(fleet, disk.id, disk);
  for (const { deployment, shape, parked, claims } of copy.claims) {
    for (const grant of claims) addClaim(fleet, deployment, shape, grant, parked);
  }
  return fleet;
}
