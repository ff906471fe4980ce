import { bug, type FleetCopy, MIGRATION_DEFAULTS, type Pace } from '@billet/contracts';
import type { Deployment } from '@billet/deployment';
import { fleetFromCopy, sharedAddressFault } from '@billet/fleet';
import { type GuestModel, type JournalEntry, SimulatedMachine } from '@billet/host';
import { isPlanned, type PlannedEvent } from '../plans/planned-events';
import { installVms, simplify, subjectOfDisk } from './simulated-fleet';
import { Rehearsal } from './rehearsal';

/** No message is lost in a forecast, so none is sent again. */
const NO_RESENDS: Pace = {
  resendMs: Infinity,
  refreshMs: Infinity,
  heartbeatMs: Infinity,
  graceMs: 0,
  skipsSchedules: true,
};

export interface Stage {
  readonly rehearsal: Rehearsal;
  /** The events that a plan is read from, by deployment. */
  readonly events: ReadonlyMap<string, readonly PlannedEvent[]>;
  /** What ran at the start, and what the hypervisors have done since. */
  readonly opening: readonly JournalEntry[];
  readonly journal: readonly JournalEntry[];
}

/**
 * Sets up the services' own cores over hosts on which nothing goes wrong. It changes the states that it is given, so
 * pass copies. `instances` is how many instances the work may touch.
 */
export function setStage(states: readonly Deployment[], fleet: FleetCopy, now: number, instances: number): Stage {
  const events = new Map(states.map(({ name }): [string, PlannedEvent[]] => [name, []]));
  let eventCount = 0;
  const [opening, journal]: [JournalEntry[], JournalEntry[]] = [[], []];
  const rehearsal: Rehearsal = new Rehearsal({
    now,
    name: 'planned',
    pace: NO_RESENDS,
    fleet: fleetFromCopy(fleet, now),
    doBar: (bar) => sharedAddressFault(rehearsal.scheduler.core.state, bar),
    onDeploymentEvents: (name, batch) => {
      for (const event of batch) if (isPlanned(event)) events.get(name)?.push(event);
      eventCount += batch.length;
      // A rehearsal that loops would block the conductor for ever, so its events are limited.
      if (eventCount > 1000 * (instances + 10)) bug(`the rehearsal does not end. It repeats ${batch[0]?.type ?? ''}`);
    },
  });
  for (const { facts } of fleet.hosts.filter(({ silent }) => !silent)) {
    // Booting has to take some time, or replacements that are in flight together would never be down together.
    const guestOf = (): GuestModel => ({ bootMs: 1, migrateMs: 1, behaviour: 'healthy' });
    rehearsal.addHost(
      facts,
      new SimulatedMachine({
        host: facts.name,
        failCreate: null,
        guestOf,
        links: rehearsal.links,
        journal: (entry) => journal.push(entry),
      }),
    );
  }
  for (const disk of fleet.disks)
    if (disk.pool === undefined) rehearsal.hosts.get(disk.host)?.machine.installDisk(subjectOfDisk(disk));
    else rehearsal.links.pooledDisks.set(disk.id, subjectOfDisk(disk));
  const settings = rehearsal.scheduler.core.state.config?.migration ?? MIGRATION_DEFAULTS;
  for (const state of states) {
    simplify(state);
    state.migrationSettings = settings;
    for (const name of state.hosts.keys()) {
      const host = rehearsal.hosts.get(name);
      if (host) installVms(host.machine, name, state, now, opening);
    }
  }
  for (const host of rehearsal.hosts.values()) if (host.machine.inventory().length > 0) host.restartAgent();
  for (const state of states) rehearsal.conductor(state.name, state);
  return { rehearsal, events, opening, journal };
}

/** Whether no conductor waits for a host or for the scheduler. */
export const isAtRest = ({ rehearsal }: Stage): boolean =>
  [...rehearsal.conductors.values()].every(({ core }) => core.idle);

/** Longer than the longest backoff, so that every retry gets its turn. */
const RETRIES_MS = 6 * 60_000;

/**
 * Runs until `done` is true, or a whole round of retries has changed nothing. Returns whether `done` is true. A blocked
 * drain retries for ever, so waiting for the clock to run out would never end.
 */
export function runStage(stage: Stage, done: () => boolean): boolean {
  const { rehearsal, journal } = stage;
  const longestWatchMs = (): number =>
    [...rehearsal.conductors.values()]
      .flatMap(({ core }) => core.state.spec.groups)
      .reduce(
        (longest, { update, launch }) =>
          Math.max(longest, update.canaryWatch.lowMs, update.updateWatch.lowMs, launch.balancing?.drainDelayMs ?? 0),
        0,
      );
  for (let seen = -1; seen < journal.length;) {
    seen = journal.length;
    if (rehearsal.clock.runUntil(done, rehearsal.clock.now + RETRIES_MS + longestWatchMs())) return true;
  }
  return false;
}
