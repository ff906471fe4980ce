import type { InstanceFailure, Obstacle, Why } from '@billet/contracts';
import { evictionOf, isEvicting } from '../gate/evictions';
import { balancersOf, CONFIRM_MS, waitForBalancers } from '../gate/exits';
import { letGo } from '../gate/gate';
import { writeOff } from '../hosts/lost-hosts';
import type { ReconcileContext } from '../reconcile/context';
import { desiredChangeFor } from '../reconcile/desired-changes';
import { fail, failTasksOn } from '../rollout/failures';
import type { Progress } from '../rollout/successor';
import {
  canBeCalledOff,
  hostsOf,
  isStalled,
  type Migration,
  type MigrationStep,
  silentHostOf,
  stepOf,
  wasHandedOver,
} from '../state/migration';
import { type Instance, labelOf } from '../state/state';
import { hasFailed, isExclusive, isGone, isOrderedOn, isUnknown, removalOf, serves, type Vm } from '../state/vm';
import { obstacleTo } from './obstacles';
import { answers, isFate } from './sightings';

/* Takes a migration on, by what its hosts have said and by its deadlines. Each function says whether it recorded an event. */

type StepIn<Phase extends MigrationStep['phase']> = Extract<MigrationStep, { phase: Phase }>;

export function callOff(context: ReconcileContext, migration: Migration, obstacle: Obstacle): true {
  return context.recordOnMigration(migration, {
    type: 'MigrationCalledOff',
    obstacle,
    deadline: context.now + CONFIRM_MS,
  });
}

export const failedWith = ({ vm, to }: Migration, error: string): Obstacle => ({
  kind: 'failed',
  attempts: [...vm.migrationTries.attempts, { host: to ?? '', error }],
});

export function notMigrated(vm: Vm, obstacle: Obstacle): InstanceFailure {
  const facts = { instance: labelOf(vm.instance), host: vm.host ?? '' };
  return isUnknown(vm) && obstacle.kind === 'not-serving'
    ? { code: 'host-silent', ...facts, host: silentHostOf(vm) }
    : { code: 'not-migrated', ...facts, obstacle };
}

function reasonToCallOff(context: ReconcileContext, migration: Migration): Obstacle | null {
  const { state, sightings } = context;
  const { vm, to, wantedOn, until } = migration;
  const desired = desiredChangeFor(state, vm.instance);
  const named = evictionOf(state, vm.instance)?.to ?? null;
  const obstacle = obstacleTo(vm);
  if (obstacle) return obstacle;
  if (desired && desired.kind !== 'migrate') return { kind: 'being-changed' };
  if (!desired || (named !== null && named !== (to ?? wantedOn))) return { kind: 'called-off' };
  if (to === null) return null;
  if (!answers(sightings.of(migration).target)) return failedWith(migration, 'it has stopped sending heartbeats');
  return context.overdue(vm.instance, until) ? { kind: 'timeout', timeoutMs: state.migrationSettings.timeoutMs } : null;
}

function prepare(context: ReconcileContext, migration: Migration, { deadline }: StepIn<'preparing'>): boolean {
  const { ticket, relay } = context.sightings.of(migration);
  const { balancing } = migration.vm.launch;
  if (ticket && relay && balancing)
    return context.recordOnMigration(migration, {
      type: 'MigrationRerouted',
      relay,
      deadline: context.now + balancing.drainTimeoutMs,
    });
  if (ticket) return context.recordOnMigration(migration, { type: 'MigrationCopyOrdered' });
  return (
    context.overdue(migration.vm.instance, deadline) &&
    callOff(context, migration, failedWith(migration, 'it was not ready in time'))
  );
}

/** Waits until no request reaches the source except through the relay, since the source's ports close with the move. */
function reroute(
  context: ReconcileContext,
  migration: Migration,
  { since, notBefore, deadline }: StepIn<'rerouting'>,
): boolean {
  const { vm, why } = migration;
  const behind = waitForBalancers(context, vm, since, why);
  if (behind === 'waiting') return false;
  if (behind) {
    fail(context, vm.instance, behind, { why });
    return true;
  }
  const drained = balancersOf(context, vm).every((name) => context.balancers.hasDrained(name, vm.id, since));
  if (context.overdue(vm.instance, deadline) || (drained && context.reached(vm.instance, notBefore)))
    return context.recordOnMigration(migration, { type: 'MigrationCopyOrdered' });
  context.workQueue.waitingForBalancers.add(vm.instance);
  return false;
}

const stallIf = (context: ReconcileContext, migration: Migration, deadline: number, hopeless: boolean): boolean =>
  !isStalled(migration) &&
  (hopeless || context.overdue(migration.vm.instance, deadline)) &&
  context.recordOnMigration(migration, { type: 'MigrationStalled' });

/** Whether the VM counts as being on a target that will never say so. The source's copy is then not run again. */
function isLostWithTarget({ state, sightings }: ReconcileContext, migration: Migration): boolean {
  const { source, target } = sightings.of(migration);
  const { vm } = migration;
  if (target === 'forgotten' && wasHandedOver(migration)) return true;
  const canBeReplaced = (status: typeof source): boolean =>
    status === 'forgotten' ||
    (state.healing && !vm.disk && (status === 'fenced' || (status === 'lost' && !isExclusive(vm))));
  return !vm.disk && canBeReplaced(target) && (wasHandedOver(migration) || canBeReplaced(source));
}

function abandon(
  context: ReconcileContext,
  migration: Migration,
  { deadline, handedOver }: StepIn<'abandoning'>,
): boolean {
  const { source, target } = context.sightings.of(migration);
  if (stallIf(context, migration, deadline, answers(source) ? handedOver && !answers(target) : target !== 'working'))
    return true;
  if (isFate(target) && isLostWithTarget(context, migration)) {
    const { vm } = migration;
    context.recordOnMigration(migration, { type: 'MigrationMoved', pauseMs: null, forwards: [] });
    // The VM is given up at once. A target that came back would otherwise start a VM that it may never have received.
    writeOff(context, vm, target);
    if (!removalOf(vm)) letGo(context, vm, 'heal');
    return true;
  }
  // A target with no record cannot say `never`. That will do if there is no source, or no disk, to be wrong about.
  const isSettled =
    target === 'done'
      ? source === 'forgotten' || (isFate(source) && !migration.vm.disk)
      : source === 'forgotten' && target === 'forgotten';
  return isSettled && context.recordOnMigration(migration, { type: 'MigrationAbandoned', deadline });
}

function clear(context: ReconcileContext, migration: Migration, deadline: number, hosts: readonly string[]): boolean {
  const awaited = hosts
    .map((host) => context.sightings.statusOf(migration, host))
    .filter((status) => status !== 'done' && status !== 'forgotten');
  return awaited.length === 0
    ? context.recordOnMigration(migration, { type: 'MigrationCleared' })
    : stallIf(context, migration, deadline, !awaited.some(answers));
}

function prove(context: ReconcileContext, migration: Migration, { deadline }: StepIn<'proving'>): boolean {
  const { vm } = migration;
  const { instance, host, health } = vm;
  const { target } = context.sightings.of(migration);
  const healthy = target === 'done' && serves(vm);
  const hopeless = !answers(target) || hasFailed(vm) || !isOrderedOn(vm);
  if (!healthy && !hopeless && !context.overdue(instance, deadline)) return false;
  if (!healthy) {
    const reason = health.reason ?? 'it has not passed its health check since it migrated';
    const facts = { instance: labelOf(instance), host: host ?? '' };
    failTasksOn(
      context,
      instance,
      isEvicting,
      answers(target)
        ? { code: 'unhealthy', ...facts, reason, vm: vm.id, oldVmRunning: false }
        : { code: 'host-silent', ...facts },
    );
  }
  return context.recordOnMigration(migration, { type: 'MigrationJudged', healthy, deadline: context.now + CONFIRM_MS });
}

function advanceOne(context: ReconcileContext, migration: Migration): boolean {
  const step = stepOf(migration);
  const obstacle = canBeCalledOff(migration) ? reasonToCallOff(context, migration) : null;
  if (obstacle) return callOff(context, migration, obstacle);
  switch (step.phase) {
    case 'requested':
      // A request that found its hosts busy is sent again at each news of room.
      context.workQueue.offeredRoom.delete(migration.vm.instance);
      return false;
    case 'preparing':
      return prepare(context, migration, step);
    case 'rerouting':
      return reroute(context, migration, step);
    case 'handed-over':
      if (answers(context.sightings.of(migration).target) && !context.overdue(migration.vm.instance, step.deadline))
        return false;
      return callOff(context, migration, failedWith(migration, 'it did not say in time whether the guest runs'));
    case 'abandoning':
      return abandon(context, migration, step);
    case 'abandoned':
      // A source whose VM has been written off has no guest to resume.
      return clear(context, migration, step.deadline, hostsOf(migration).slice(isGone(migration.vm) ? 1 : 0));
    case 'proving':
      return prove(context, migration, step);
    case 'discarding':
      return clear(context, migration, step.deadline, [migration.from]);
    case 'copying':
    case 'moved':
    case 'releasing':
      return false;
  }
}

/** Nothing else happens to an instance while it migrates, unless the migration has stalled. */
export function advanceMigrations(context: ReconcileContext, { migrations }: Instance): Progress | null {
  if (migrations.some((one) => advanceOne(context, one))) return 'acted';
  return migrations.every(isStalled) ? null : 'busy';
}

/** Fails a `migrate` whose VM has to be replaced, stopped or removed, since that command never restarts a guest. */
export function refuseIfOvertaken(context: ReconcileContext, instance: Instance): boolean {
  const { state } = context;
  const eviction = instance.evicted?.migrate && evictionOf(state, instance);
  if (eviction?.why !== 'migrate' || instance.migrations.some((one) => !isStalled(one))) return false;
  if (
    !instance.next &&
    instance.vm &&
    isOrderedOn(instance.vm) &&
    desiredChangeFor(state, instance)?.kind === 'migrate'
  )
    return false;
  const obstacle: Obstacle = { kind: 'being-changed' };
  failTasksOn(context, instance, isEvicting, {
    code: 'not-migrated',
    instance: labelOf(instance),
    host: eviction.host,
    obstacle,
  });
  return true;
}

export function beginMigration(context: ReconcileContext, vm: Vm, why: Why): void {
  const to = evictionOf(context.state, vm.instance)?.to ?? null;
  const migration = context.newId('migration');
  context.recordOn(vm.instance, { type: 'MigrationRequested', migration, vm: vm.id, why, ...(to !== null && { to }) });
}
