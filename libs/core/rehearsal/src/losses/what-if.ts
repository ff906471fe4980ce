import { byName, type FleetCopy, isoTime, LIMITS, type Loss, NotFound, type Query, Refused } from '@billet/contracts';
import { type Deployment, labelOf } from '@billet/deployment';
import { fleetFromCopy } from '@billet/fleet';
import { deploymentsConcerned } from '../plans/ongoing';
import { hostsToAdd } from './hosts-to-add';
import { darkZonesOf, type Healing, rehearseLoss } from './loss';
import { surveyHosts } from './survey';

export interface Surroundings {
  readonly fleet: FleetCopy;
  /** The deployments of these names. They are not changed. */
  readonly statesOf: (names: Iterable<string>) => Promise<Deployment[]>;
  readonly fences: boolean;
  /** When the disk's newest snapshot was taken. */
  readonly lastSnapshotOf: (disk: string) => number | undefined;
  readonly now: () => number;
}

/** The survey ranks all hosts. The worst are then rehearsed, for as long as their deployments add up to this many instances. */
const REHEARSED_INSTANCES = 5000;
const MOST_REHEARSED = 32;

interface Trial {
  readonly hosts: string[];
  readonly states: Deployment[];
  readonly healing: Healing;
  readonly rehearse: (fleet: FleetCopy) => Healing;
}

async function tryLosing(hosts: string[], { fleet, statesOf, fences, now }: Surroundings): Promise<Trial> {
  const states = await statesOf(deploymentsConcerned(fleet, hosts));
  const rehearse = (on: FleetCopy): Healing => rehearseLoss(structuredClone(states), on, { hosts, fences, now: now() });
  return { hosts, states, healing: rehearse(fleet), rehearse };
}

function hostsNamed({ host, zone }: Query<'whatIf'>, { hosts }: FleetCopy): string[] {
  if (host !== undefined && zone !== undefined) throw new Refused('Name a host or a zone, and not both.');
  const named = hosts.filter(({ facts, fate }) => fate !== 'forgotten' && (facts.name === host || facts.az === zone));
  if (named.length === 0)
    throw new NotFound(
      `There is no ${host === undefined ? `host in zone ${zone ?? ''}` : `host ${host}`}. "billet hosts" lists them.`,
    );
  return named.map(({ facts }) => facts.name).sort(byName);
}

const downIn = ({ healing }: Trial): number => healing.groups.reduce((sum, one) => sum + one.stays_down.length, 0);

async function worstHost(around: Surroundings): Promise<{ trial: Trial; unrecoverable: string[] }> {
  const { fleet, statesOf, fences, now } = around;
  const states = await statesOf(new Set(fleet.claims.map(({ deployment }) => deployment)));
  const ranked = surveyHosts(states, fleetFromCopy(fleet, now()), fences);
  const unrecoverable = new Set(ranked.flatMap(({ host, staysDown }) => (staysDown > 0 ? host : [])));
  let worst: Trial | undefined;
  let rehearsed = 0;
  for (const { host } of ranked.slice(0, MOST_REHEARSED)) {
    if (rehearsed >= REHEARSED_INSTANCES) break;
    const trial = await tryLosing([host], around);
    rehearsed += trial.states.reduce((sum, { instances }) => sum + instances.size, 0);
    if (trial.healing.recovers) unrecoverable.delete(host);
    else unrecoverable.add(host);
    if (!worst || downIn(trial) > downIn(worst)) worst = trial;
  }
  return { trial: worst ?? (await tryLosing([], around)), unrecoverable: [...unrecoverable].sort(byName) };
}

function disksOn({ hosts, states }: Trial, { fleet, lastSnapshotOf }: Surroundings): Loss['disks'] {
  const owners = new Map(
    states.flatMap(({ instances }) => Array.from(instances.values(), (one) => [one.disk?.id, labelOf(one)] as const)),
  );
  return fleet.disks
    .filter(({ host, pool, deleting }) => pool === undefined && !deleting && hosts.includes(host))
    .map(({ id, size, host, deployment, group, instance }) => {
      const taken = lastSnapshotOf(id);
      const owner = `${deployment}/${owners.get(id) ?? `${group}/${instance}`}`;
      return { id, size, host, instance: owner, last_snapshot: taken === undefined ? null : isoTime(taken) };
    })
    .sort((a, b) => byName(a.instance, b.instance));
}

/** What the loss of a host or a zone would do. With neither named, that of the worst single host. */
export async function whatIf(query: Query<'whatIf'>, around: Surroundings): Promise<Loss> {
  const { fleet, now } = around;
  const { trial, unrecoverable } =
    query.host === undefined && query.zone === undefined
      ? await worstHost(around)
      : { trial: await tryLosing(hostsNamed(query, fleet), around), unrecoverable: undefined };
  const { hosts, states, healing, rehearse } = trial;
  const giveUpAt = now() + LIMITS.remedySearchMs;
  const search = { states, fleet, darkZones: darkZonesOf(fleet, hosts), rehearse, hasTime: () => now() < giveUpAt };
  return {
    hosts,
    ...healing,
    disks: disksOn(trial, around),
    remedies: await hostsToAdd(healing, search),
    ...(unrecoverable && { unrecoverable_hosts: unrecoverable }),
  };
}
