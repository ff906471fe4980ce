import {
  byName,
  type Failure,
  type FleetCommand,
  refused,
  refusedAsMissing,
  type SomeHosts,
  zonesNamedBy,
} from '@billet/contracts';
import type { Recorder } from '../claims/asks';
import { type Fleet, hostOf } from '../state/state';

/* The commands that take hosts out of use, and put them back. */

type Command = Extract<FleetCommand, { type: 'cordon' | 'uncordon' | 'drain' | 'consolidate' | 'rebalance' }>;

export function hostsNamedBy(fleet: Fleet, some: SomeHosts): string[] {
  const zones = zonesNamedBy(some);
  const inZones = [...fleet.hosts.values()].filter(({ facts, fate }) => zones.has(facts.az) && fate !== 'forgotten');
  return [...new Set([...some.hosts, ...inZones.map(({ name }) => name)])].sort(byName);
}

function faultOf(fleet: Fleet, command: SomeHosts, hosts: readonly string[]): Failure | null {
  const hasHosts = (zone: string): boolean => hostsNamedBy(fleet, { hosts: [], zone }).length > 0;
  const empty = [...zonesNamedBy(command)].find((zone) => !hasHosts(zone));
  if (empty !== undefined) return refused(`Zone ${empty} has no hosts. "billet hosts" lists them.`);
  const unknown = hosts.find((name) => !fleet.hosts.has(name));
  if (unknown !== undefined && hasHosts(unknown))
    return refusedAsMissing(`There is no host ${unknown}. For the zone of that name, give --zone ${unknown}.`);
  if (unknown !== undefined) return refusedAsMissing(`There is no host ${unknown}. "billet hosts" lists them.`);
  return hosts.length === 0 ? refused('Name a host or a zone.') : null;
}

export function maintain(fleet: Fleet, command: Command, record: Recorder, now: number): Failure | null {
  const { id } = command;
  const named = command.type === 'rebalance' ? null : command;
  const hosts = named ? hostsNamedBy(fleet, named) : [];
  const fault = named && faultOf(fleet, named, hosts);
  if (fault !== null) return fault;
  if ('timeoutMs' in command) {
    const until = command.timeoutMs === null ? null : now + command.timeoutMs;
    const terms =
      command.type === 'drain'
        ? { disks: command.disks, targets: [], ...(command.live && { live: true as const }) }
        : { disks: 'block' as const, targets: command.moves };
    record({ type: 'DrainBegan', id, until, ...terms });
    return null;
  }
  const cordon = command.type === 'cordon';
  for (const drain of cordon ? [] : fleet.drains.values()) {
    const host = hosts.find((name) => drain.hosts.has(name));
    if (host !== undefined)
      record({ type: 'TaskEnded', id: drain.task.id, failure: { code: 'uncordoned', host, by: id } }, drain.task);
  }
  const changed = hosts.filter((name) => hostOf(fleet, name).cordoned !== cordon);
  if (changed.length > 0) record({ type: cordon ? 'HostsCordoned' : 'HostsUncordoned', hosts: changed });
  return null;
}
