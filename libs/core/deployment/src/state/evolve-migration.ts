import {
  bug,
  type DeploymentEvent,
  entry,
  type EventOf,
  ifLocal,
  type Obstacle,
  type Recorded,
} from '@billet/contracts';
import { followDisk } from './evolve-zones';
import { hostsOf, type Migration, type MigrationStage, NO_TRIES, stepOf, wasHandedOver } from './migration';
import type { Deployment } from './state';
import { isUnknown, type Vm } from './vm';

export type MigrationEvent = Extract<DeploymentEvent, { migration: string }>;
type StepEvent = Exclude<MigrationEvent, { type: 'MigrationRequested' | 'MigrationReleased' }>;

function request(state: Deployment, event: Recorded<EventOf<'MigrationRequested'>>): void {
  const vm = state.vms.get(event.vm) ?? bug(`${event.type} names unknown VM ${event.vm}`);
  const { instance } = vm;
  const migration: Migration = {
    id: event.migration,
    vm,
    why: event.why,
    task: event.task === null ? undefined : { id: event.task, actor: event.actor },
    rules: instance.group.spec.rules,
    from: vm.host ?? bug(`${vm.id} has no host to leave`),
    az: vm.az,
    wantedOn: event.to ?? null,
    to: null,
    until: Infinity,
    relay: null,
    pauseMs: null,
    stage: { phase: 'requested' },
    orderedAt: 0,
  };
  state.migrations.set(migration.id, migration);
  instance.migrations = [...instance.migrations, migration];
  if (event.why === 'placement') instance.group.inUpdate?.add(instance);
}

export function removeFrom<T>(index: Map<string, Set<T>>, host: string, member: T): void {
  const members = index.get(host);
  members?.delete(member);
  if (members?.size === 0) index.delete(host);
}

function remove(state: Deployment, migration: Migration): void {
  const { instance } = migration.vm;
  state.migrations.delete(migration.id);
  instance.migrations = instance.migrations.filter((one) => one !== migration);
  for (const host of hostsOf(migration)) removeFrom(state.migrationHosts, host, migration);
}

/** Notes why a migration has ended where it began. A failure bars the next only when no other host is to be tried. */
function noteObstacle(state: Deployment, { vm, wantedOn }: Migration, obstacle: Obstacle): void {
  if (obstacle.kind === 'failed') {
    const { attempts } = obstacle;
    const last = wantedOn !== null || attempts.length >= state.spec.maxAttempts;
    vm.migrationTries = { attempts, obstacle: last ? obstacle : null };
  } else if (obstacle.kind === 'timeout' || obstacle.kind === 'cancelled')
    vm.migrationTries = { ...vm.migrationTries, obstacle };
}

/** Makes the VM `unknown`. Raising the order makes health-signal judge it anew once a host reports it. */
function loseSightOf(vm: Vm, reason: string): void {
  vm.health = { status: 'unknown', reason, host: 'silent' };
  vm.verdictOrder++;
}

function move(state: Deployment, migration: Migration, { pauseMs, forwards }: EventOf<'MigrationMoved'>): void {
  const { vm, from, rules, az } = migration;
  const { instance } = vm;
  const to = migration.to ?? bug(`${migration.id} has no target`);
  migration.pauseMs = pauseMs;
  removeFrom(state.hosts, from, vm);
  entry(state.hosts, to, () => new Set()).add(vm);
  entry(state.hostZones, to, () => new Set()).add(az);
  Object.assign(vm, { host: to, forwards, rules, misplaced: null, rezonedTo: null, migrationTries: NO_TRIES });
  vm.orderedAt = state.version;
  if (isUnknown(vm)) loseSightOf(vm, `${to} has not said how it is since it migrated there`);
  // Verdicts about the source say nothing of the target, whose silence may have been announced before them.
  vm.verdictOrder = 0;
  if (instance.disk && instance.disk.id === vm.disk?.id) instance.disk = { ...instance.disk, host: to };
  // The source may have changed its zone meanwhile, and taken the instance along.
  if (vm.az !== az) followDisk(instance, to, az);
  if (state.drains.get(from)?.task) instance.displacedFrom = from;
  const { evicted } = instance;
  const wantedOn = evicted?.migrate?.to ?? to;
  instance.evicted = evicted && wantedOn !== to ? { ...evicted, host: to } : null;
}

function stageAfter(migration: Migration, event: Recorded<StepEvent>, version: number): MigrationStage {
  const step = stepOf(migration);
  switch (event.type) {
    // A copy of the request that is still on its way may yet be granted, so even a refused one is released.
    case 'MigrationRefused':
      return { phase: 'releasing', keepsDisk: false };
    case 'MigrationPlaced':
      return { phase: 'preparing', deadline: event.deadline };
    case 'MigrationRerouted': {
      const notBefore = event.at + (migration.vm.launch.balancing?.drainDelayMs ?? 0);
      return { phase: 'rerouting', since: version, notBefore, deadline: event.deadline };
    }
    case 'MigrationCopyOrdered':
      return { phase: 'copying' };
    case 'MigrationHandedOver':
      return step.phase === 'abandoning'
        ? { ...step, handedOver: true, deadline: event.deadline }
        : { phase: 'handed-over', deadline: event.deadline };
    case 'MigrationCalledOff':
      return migration.to === null
        ? { phase: 'releasing', keepsDisk: false }
        : {
            phase: 'abandoning',
            obstacle: event.obstacle,
            handedOver: wasHandedOver(migration),
            deadline: event.deadline,
          };
    case 'MigrationAbandoned':
      return { phase: 'abandoned', deadline: event.deadline };
    case 'MigrationMoved':
      return { phase: 'moved' };
    case 'MigrationBooked':
      return { phase: 'proving', deadline: event.deadline };
    case 'MigrationJudged':
      return {
        phase: 'discarding',
        keepsDisk: !event.healthy && ifLocal(migration.vm.disk) !== null,
        deadline: event.deadline,
      };
    case 'MigrationStalled':
      return step.phase === 'abandoning' || step.phase === 'abandoned' || step.phase === 'discarding'
        ? { phase: 'stalled', step }
        : bug(`${migration.id} cannot stall while it is ${step.phase}`);
    case 'MigrationCleared':
      return { phase: 'releasing', keepsDisk: step.phase === 'discarding' && step.keepsDisk };
  }
}

export function evolveMigration(state: Deployment, event: Recorded<MigrationEvent>): void {
  if (event.type === 'MigrationRequested') return request(state, event);
  const migration = state.migrations.get(event.migration) ?? bug(`${event.type} names unknown ${event.migration}`);
  const { vm } = migration;
  const step = stepOf(migration);
  switch (event.type) {
    case 'MigrationRefused': {
      const { attempts } = vm.migrationTries;
      const obstacle: Obstacle =
        attempts.length > 0
          ? { kind: 'failed', attempts: [...attempts] }
          : { kind: 'no-target', refusal: event.refusal };
      vm.migrationTries = { attempts, obstacle };
      break;
    }
    case 'MigrationReleased':
      return remove(state, migration);
    case 'MigrationPlaced':
      Object.assign(migration, { to: event.host, until: event.until });
      for (const host of hostsOf(migration)) entry(state.migrationHosts, host, () => new Set()).add(migration);
      break;
    case 'MigrationRerouted':
      migration.relay = event.relay;
      break;
    case 'MigrationCalledOff':
      if (migration.to === null) noteObstacle(state, migration, event.obstacle);
      break;
    case 'MigrationAbandoned':
      if (step.phase === 'abandoning') noteObstacle(state, migration, step.obstacle);
      break;
    case 'MigrationMoved':
      move(state, migration, event);
      break;
    case 'MigrationJudged':
      if (event.healthy) vm.instance.displacedFrom = null;
      break;
    case 'MigrationStalled':
      if (wasHandedOver(migration))
        loseSightOf(vm, `it was handed over to ${migration.to ?? ''}, which has not said whether it runs`);
      break;
    case 'MigrationCopyOrdered':
    case 'MigrationHandedOver':
    case 'MigrationBooked':
    case 'MigrationCleared':
      break;
  }
  migration.stage = stageAfter(migration, event, state.version);
  migration.orderedAt = state.version;
}
