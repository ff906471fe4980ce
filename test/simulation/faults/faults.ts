import type { HangingJob } from '@billet/host';
import { fence } from '../../support/happenings';
import { CATCH_UP_MS, type World } from '../../support/world';
import { pick } from './drafts';
import type { Effect, Operation } from './operations';
import { type DeploymentName, HOSTS } from './site';

/* What goes wrong by itself. A `vm` counts round those that run, and a `host` round the hosts under them. */

export type Fault =
  | { readonly step: 'crash a VM' | 'reboot a VM' | 'make a VM unhealthy'; readonly vm: number }
  | {
      readonly step: 'fault a migration';
      readonly side: 'from' | 'to';
      readonly when: 'now' | 'handed-over';
      readonly how: MigrationFault;
    }
  | { readonly step: 'fill a disk'; readonly host: number; readonly forMs: number }
  | { readonly step: 'power a host off' | 'cut a host off' | 'kill an agent'; readonly host: number }
  | { readonly step: 'restart an agent'; readonly host: number }
  | { readonly step: 'bring hosts back'; readonly az?: string; readonly ram?: number }
  | { readonly step: 'fence a host' }
  | { readonly step: 'make a host hang'; readonly host: number; readonly on: HangingJob; readonly forMs?: number }
  | { readonly step: 'stop health-signal'; readonly forMs: number }
  | { readonly step: 'stop storage'; readonly what: keyof World['downUntil']; readonly forMs: number }
  | { readonly step: 'restart'; readonly what: string }
  | { readonly step: 'crash before publishing'; readonly what: string; readonly events: number }
  | { readonly step: 'add a rival'; readonly what: string; readonly forMs: number }
  | { readonly step: 'partition'; readonly nodes: readonly string[]; readonly forMs: number };

type MigrationFault = 'cut its links' | 'power a host off' | 'cut a host off' | 'kill an agent' | 'restart an agent';

const LINKS_CUT_MS = 15_000;

const AFFLICTIONS = { 'crash a VM': 'crash', 'reboot a VM': 'reboot', 'make a VM unhealthy': 'unhealthy' } as const;

const runningVms = (world: World) =>
  [...world.rehearsal.hosts].flatMap(([host, { machine }]) =>
    machine.inventory().flatMap(({ id, deployment, status }) => (status === 'running' ? { host, id, deployment } : [])),
  );

export const busyHost = (world: World, n: number) => pick(runningVms(world), n)?.host ?? pick(HOSTS, n)!;

/** A second replica takes the work for its own, as when leases are in doubt. */
function addRival(world: World, what: string, forMs: number) {
  const { rehearsal } = world;
  const { conductors, schedulers } = rehearsal.rivals;
  if (conductors.has(what)) return;
  const rival =
    what === 'scheduler'
      ? rehearsal.newScheduler(world.storedFleet())
      : rehearsal.newConductor(world.storedState(what));
  if (what === 'scheduler') schedulers.add(rival);
  else conductors.set(what, rival);
  rehearsal.clock.at(world.now + forMs, () => {
    rival.kill();
    schedulers.delete(rival);
    conductors.delete(what);
  });
}

export class Faults {
  private readonly lost = new Set<string>();
  private readonly hanging = new Set<string>();
  /** By host or service: when it can reach the bus again. */
  private readonly partitioned = new Map<string, number>();

  constructor(private readonly world: World) {}

  isLost(host: string) {
    return this.lost.has(host);
  }

  isPartitioned(node: string) {
    return this.world.now < (this.partitioned.get(node) ?? 0);
  }

  /** Powers off a host that Billet has given up on, as a fence command would, and returns its name. */
  fence() {
    const name = [...this.world.fleet.writtenOff].find((one) => this.lost.has(one.name))?.name;
    if (name) fence(this.world, name);
    return name;
  }

  /** Waits for the services' faults to pass, and mends the hosts unless they are to be left dead. */
  end(leaveDead = false) {
    const { world } = this;
    world.pass(Math.max(world.now, ...this.partitioned.values(), ...Object.values(world.downUntil)) - world.now);
    world.until(() => world.rehearsal.health.running);
    world.until(() => [...world.rehearsal.hosts.values()].every(({ facts }) => !facts.diskFull));
    if (leaveDead) return;
    for (const name of this.hanging) this.stopHanging(name);
    this.bringBack({});
  }

  /** `on` is the host that a fault of a host strikes, in place of the one that it counts to. */
  cause(fault: Fault, on?: string): Effect | null {
    const { world } = this;
    const { rehearsal, logbook, now } = world;
    const until = now + (('forMs' in fault ? fault.forMs : undefined) ?? CATCH_UP_MS);
    const effect = (operation: Operation, lasts = () => world.now < until): Effect => ({
      operations: [operation],
      deployment: null,
      lasts,
    });
    switch (fault.step) {
      case 'crash a VM':
      case 'reboot a VM':
      case 'make a VM unhealthy': {
        const vm = pick(runningVms(world), fault.vm);
        if (!vm) return null;
        world.afflictVm(vm.host, vm.id, AFFLICTIONS[fault.step]);
        const isMended = () => world.entries.some(({ action, time }) => action === 'ready' && time > now);
        return { ...effect('failed VM', () => !isMended()), deployment: vm.deployment as DeploymentName };
      }
      case 'power a host off':
      case 'cut a host off':
      case 'kill an agent': {
        const name = on ?? busyHost(world, fault.host);
        if (this.lost.has(name)) return null;
        this.lost.add(name);
        world.loseHost(name, fault.step === 'power a host off' ? 'host-off' : 'host-cut');
        if (fault.step === 'kill an agent') rehearsal.hosts.get(name)!.agent.kill();
        return effect('lost host', () => this.lost.has(name));
      }
      case 'fault a migration':
        return this.strikeMigration(fault);
      case 'fill a disk': {
        const host = rehearsal.hosts.get(busyHost(world, fault.host))!;
        if (host.facts.diskFull) return null;
        logbook.disturb('sickness', null, now, until);
        host.setDiskFull(true);
        rehearsal.clock.at(until, () => host.setDiskFull(false));
        return effect('full disk');
      }
      case 'restart an agent': {
        const name = on ?? busyHost(world, fault.host);
        if (this.lost.has(name)) return null;
        logbook.disturb('unreachable', name, now, until);
        rehearsal.hosts.get(name)!.restartAgent();
        return effect('service fault');
      }
      case 'bring hosts back':
        return this.bringBack(fault) ? effect('changed host', () => true) : null;
      case 'fence a host':
        this.fence();
        return null;
      case 'make a host hang': {
        const name = HOSTS[fault.host]!;
        if (this.hanging.has(name)) return null;
        this.hanging.add(name);
        logbook.disturb('hanging', name, now);
        rehearsal.hosts.get(name)!.hangOn(fault.on);
        if (fault.forMs) rehearsal.clock.at(until, () => this.stopHanging(name));
        return effect('hanging host', () => this.hanging.has(name));
      }
      case 'stop health-signal':
        if (!rehearsal.health.running) return null;
        rehearsal.health.kill();
        logbook.disturb('unreachable', null, now, until);
        rehearsal.clock.at(until, () => world.restartHealthSignal());
        return effect('health-signal down');
      case 'stop storage':
        world.downUntil[fault.what] = Math.max(until, world.downUntil[fault.what]);
        logbook.disturb('storage', null, now, until);
        return effect('service fault');
      case 'restart':
        if (fault.what === 'scheduler') world.restartScheduler();
        else world.restartConductor(fault.what);
        return effect('service fault');
      case 'crash before publishing':
        (fault.what === 'scheduler' ? world.fleetLog : world.log(fault.what)).crashAfter(fault.events);
        return effect('service fault');
      case 'add a rival':
        addRival(world, fault.what, fault.forMs);
        return effect('service fault');
      case 'partition':
        for (const node of fault.nodes) {
          this.partitioned.set(node, Math.max(until, this.partitioned.get(node) ?? 0));
          logbook.disturb('unreachable', HOSTS.includes(node) ? node : null, now, until + CATCH_UP_MS);
        }
        return effect('service fault');
    }
  }

  /** A hand-over lasts only milliseconds, so chance alone would hardly ever strike it. */
  private strikeMigration({ side, when, how }: Extract<Fault, { step: 'fault a migration' }>) {
    const { world } = this;
    const { clock, hosts, links } = world.rehearsal;
    const inPhase = () =>
      [...hosts].flatMap(([from, { machine }]) =>
        machine.migrations.list().flatMap(({ id, observed }) => {
          const to = [...hosts].find(([, other]) => other.machine.migrations === links.targets.get(id))?.[0];
          return to && observed?.phase === (when === 'now' ? 'sending' : when) ? { from, to } : [];
        }),
      )[0];
    clock.runUntil(() => inPhase() !== undefined, world.now + 5000);
    const name = inPhase()?.[side];
    if (!name) return null;
    if (how !== 'cut its links') return this.cause({ step: how, host: 0 }, name);
    links.cut.add(name);
    clock.at(world.now + LINKS_CUT_MS, () => links.cut.delete(name));
    return null;
  }

  private stopHanging(name: string) {
    this.hanging.delete(name);
    this.world.logbook.restore('hanging', name, this.world.now);
    this.world.rehearsal.hosts.get(name)!.hangOn(null);
  }

  /** Whether any came back other than it was. */
  private bringBack({ az, ram }: { az?: string; ram?: number }) {
    const changed = [...this.lost].filter((name) => {
      const { facts } = this.world.rehearsal.hosts.get(name)!;
      const next = { az: az ?? facts.az, capacity: { ...facts.capacity, ram: ram ?? facts.capacity.ram } };
      const differs = next.az !== facts.az || next.capacity.ram !== facts.capacity.ram;
      this.world.restoreHost(name, differs ? next : undefined);
      return differs;
    });
    this.lost.clear();
    return changed.length > 0;
  }
}

const FAULTS: Record<Fault['step'], true> = {
  'crash a VM': true,
  'reboot a VM': true,
  'fault a migration': true,
  'fill a disk': true,
  'make a VM unhealthy': true,
  'power a host off': true,
  'cut a host off': true,
  'kill an agent': true,
  'restart an agent': true,
  'bring hosts back': true,
  'fence a host': true,
  'make a host hang': true,
  'stop health-signal': true,
  'stop storage': true,
  restart: true,
  'crash before publishing': true,
  'add a rival': true,
  partition: true,
};

export const isFault = (one: { readonly step: string }): one is Fault => one.step in FAULTS;
