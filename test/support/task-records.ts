import {
  type BilletEvent,
  type CloudConfig,
  type DeploymentEvent,
  EMPTY_CLOUD_CONFIG,
  type EventOf,
  type FleetEvent,
  type Recorded,
} from '@billet/contracts';
import { parse } from 'yaml';
import type { Command, Disturbance, Evidence, Listing, Progress, Request, WrittenConfig } from '../checker';

/* What `billet tasks`, `history`, `instances --at` and `hosts` would tell an operator, read straight from the store. */

export interface Stored {
  readonly fleetEvents: readonly Recorded<FleetEvent>[];
  readonly deploymentEvents: ReadonlyMap<string, readonly Recorded<DeploymentEvent>[]>;
  /** By hash. */
  readonly manifests: ReadonlyMap<string | null, string>;
}

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] extends readonly (infer Item)[] ? Item[] : T[Key] };

const writtenConfig = (config: CloudConfig): WrittenConfig => ({
  ...config,
  vm_types: config.vmTypes.map(({ name, size }) => ({ name, cloud_properties: size })),
  affinity_groups: config.affinityGroups,
  health: { host_timeout: `${config.hostTimeoutMs}ms` },
});

/** For a command that the harness did not see being sent, as the autoscaler's: what its first event says of it. */
function recalled(event: BilletEvent, { manifests }: Stored): Partial<Command> {
  switch (event.type) {
    case 'RevisionDeclared':
      return event.restores || event.manifest === null ? {} : { manifest: parse(manifests.get(event.manifest)!) };
    case 'CloudConfigUpdated':
      return { config: writtenConfig(event.config) };
    case 'GroupScaled':
      return { count: event.count };
    case 'InstancesHeld':
    case 'RestartRequested':
      return { instances: event.instances };
    case 'RecreateRequested':
      return { instances: event.instances, freshDisk: event.freshDisks !== undefined };
    case 'EvictionRequested':
      return { instances: [event.instance] };
    case 'DiskAttachRequested':
      return { instances: [event.instance], disk: event.disk.id };
    case 'DiskDeletionOrdered':
      return { disk: event.disk };
    case 'HealingSwitched':
      return { on: event.on };
    default:
      return {};
  }
}

/** One deployment's instances, as its events go by. */
class Roster {
  readonly listings = new Map<string, Mutable<Listing>>();
  private readonly owners = new Map<string, Listing>();
  /** By migration, its VM. */
  private readonly migrating = new Map<string, string>();
  private readonly retiring = new Set<string>();

  constructor(private readonly deployment: string) {}

  take(event: Recorded<BilletEvent>) {
    if (event.type === 'VmStarted') this.owners.get(event.vm)?.reported.add(event.vm);
    if ('migration' in event) this.takeMigration(event);
    if (!('instance' in event)) return;
    const { instance: id, at } = event;
    if (event.type === 'InstanceAdded')
      this.listings.set(id, {
        id,
        deployment: this.deployment,
        names: [],
        removedAt: Infinity,
        attempts: [],
        requestedAt: new Map(),
        reported: new Set(),
        handovers: [],
      });
    const listing = this.listings.get(id)!;
    if (event.type === 'InstanceAdded' || event.type === 'InstanceMigrated')
      listing.names.push({ since: at, group: event.group, index: event.index });
    else if (event.type === 'InstanceRemoved') listing.removedAt = at;
    else if (event.type === 'VmRequested') {
      this.owners.set(event.vm, listing);
      listing.attempts.push(at);
      listing.requestedAt.set(event.vm, at);
    } else if (event.type === 'InstanceRetired' || event.type === 'InstanceDismissed') this.retiring.add(id);
    else if (event.type === 'InstanceReinstated' || event.type === 'InstanceOutgoing') this.retiring.delete(id);
  }

  private takeMigration(event: Recorded<Extract<BilletEvent, { migration: string }>>) {
    if (event.type === 'MigrationRequested') this.migrating.set(event.migration, event.vm);
    const vm = this.migrating.get(event.migration) ?? '';
    const handovers = this.owners.get(vm)?.handovers ?? [];
    if (event.type === 'MigrationHandedOver') handovers.push({ vm, from: event.at, until: Infinity });
    if (event.type === 'MigrationAbandoned' || (event.type === 'MigrationMoved' && event.pauseMs !== null))
      for (const one of handovers) one.until = Math.min(one.until, event.at);
  }

  /** An index may be held by an instance that is leaving and by one that stays. It then names the one that stays. */
  named({ group, instance }: Request) {
    const members = [...this.listings.values()].filter(
      ({ names, removedAt }) => removedAt === Infinity && names.at(-1)!.group === group,
    );
    if (instance == null) return members.map(({ id }) => id);
    const ids = members.flatMap(({ id, names }) =>
      id === instance || `${names.at(-1)!.index}` === instance ? id : [],
    );
    return [...ids.filter((id) => !this.retiring.has(id)), ...ids].slice(0, 1);
  }
}

function recordsOf(
  deployment: string | null,
  events: readonly Recorded<BilletEvent>[],
  stored: Stored,
  sent: ReadonlyMap<string, Request>,
) {
  const roster = new Roster(deployment ?? '');
  const commands: Mutable<Command>[] = [];
  const byId = new Map<string | null, Mutable<Command>>();
  const accept = ({ id, at, command: type, force, group, hosts }: Recorded<EventOf<'TaskAccepted'>>, order: number) => {
    const effect = sent.has(id) ? null : events.slice(order + 1).find(({ task }) => task === id);
    const request = sent.get(id) ?? { type, force, group: group ?? undefined, hosts };
    const log: Progress[] = [{ at, order, step: 'accepted' }];
    const opening = { id, deployment, at, log, endedAt: Infinity, outcome: 'running', failure: null } as const;
    const instances = roster.named(request);
    return { ...request, ...opening, instances, ...(effect && recalled(effect, stored)) } as Mutable<Command>;
  };
  events.forEach((event, order) => {
    const { at } = event;
    roster.take(event);
    if (event.type === 'TaskAccepted') {
      commands.push(accept(event, order));
      byId.set(event.id, commands.at(-1)!);
    } else if (event.type === 'InstanceAdded' && event.relieves) {
      // An instance that moves to another zone gets a new id, and stays stopped if it was.
      const { instance: former } = event.relieves;
      const last = commands.findLast(
        ({ type, instances, outcome }) =>
          (type === 'stop' || type === 'start') && outcome !== 'refused' && instances.includes(former),
      );
      if (last?.type === 'stop') last.instances.push(event.instance);
    } else if (event.type === 'RevisionDeclared') {
      const [revision, restores] = [event.revision, event.restores?.revision ?? null];
      byId.get(event.task)!.log.push({ at, order, step: 'revision', revision, restores });
    } else if (event.type === 'TaskFaltered') {
      const command = byId.get(event.id)!;
      command.failure = event.failure;
      command.log.push({ at, order, step: 'failed', rollsBack: event.sequel?.step === 'rolling-back' });
    } else if (event.type === 'TaskEnded') {
      const { failure } = event;
      const command = byId.get(event.id)!;
      const outcome = failure === null ? 'done' : command.log[0]!.order === order - 1 ? 'refused' : 'failed';
      Object.assign(command, { endedAt: at, failure, outcome });
      command.log.push({ at, order, step: 'ended' });
    }
  });
  return { commands, listings: [...roster.listings.values()] };
}

/** A host that was called silent had been out of reach for the timeout before that, whoever cut it off. */
function hostsIn(events: Stored['fleetEvents']) {
  const hostFacts: Mutable<Evidence>['hostFacts'] = [];
  const silences: Mutable<Disturbance>[] = [];
  let { hostTimeoutMs } = EMPTY_CLOUD_CONFIG;
  for (const event of events) {
    if (event.type === 'CloudConfigUpdated') hostTimeoutMs = event.config.hostTimeoutMs;
    for (const { name } of event.type === 'HostsFellSilent' ? event.hosts : [])
      silences.push({ kind: 'unreachable', host: name, from: event.at - hostTimeoutMs - 2000, until: Infinity });
    for (const { facts } of event.type === 'HostsHeard' ? event.hosts : []) {
      hostFacts.push({ since: event.at, facts });
      for (const one of silences) if (one.host === facts.name) one.until = Math.min(one.until, event.at);
    }
  }
  return { hostFacts, silences };
}

/** Each command that was sent, with its task's times and outcome; and how instances and hosts were listed. */
export function taskRecords(stored: Stored, sent: ReadonlyMap<string, Request>) {
  const streams = [[null, stored.fleetEvents] as const, ...stored.deploymentEvents].map(([name, events]) =>
    recordsOf(name, events, stored, sent),
  );
  return {
    commands: streams.flatMap(({ commands }) => commands),
    listings: streams.flatMap(({ listings }) => listings),
    ...hostsIn(stored.fleetEvents),
  };
}
