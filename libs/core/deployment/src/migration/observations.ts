import { type Body, type Fate, type ObservedMigration, type Refusal, refused, type Report } from '@billet/contracts';
import { CONFIRM_MS } from '../gate/exits';
import { watchOf } from '../hosts/health-verdicts';
import type { ReconcileContext } from '../reconcile/context';
import { fail, failTasksOn } from '../rollout/failures';
import { canBeCalledOff, isUndecided, type Migration, stepOf, wasHandedOver } from '../state/migration';
import { labelOf } from '../state/state';
import { answers } from './sightings';
import { callOff, failedWith } from './steps';

/* What the scheduler and the hosts say about migrations. Any of it may come twice, late or out of order. */

function takeRefusal(context: ReconcileContext, migration: Migration, refusal: Refusal): void {
  const {
    vm: { instance },
    why,
  } = migration;
  context.recordOnMigration(migration, { type: 'MigrationRefused', refusal });
  // Another VM is on its way off the planned target, so the drain tries again, and does not go the old way.
  if (refusal.code === 'room-being-made' && why === 'drain')
    fail(
      context,
      instance,
      { code: 'unplaced', instance: labelOf(instance), refusal, attempts: [], oldVmRunning: true, blueGreen: false },
      { why },
    );
}

export function takeMigrationAnswer(context: ReconcileContext, answer: Body<'answer'>): void {
  const { state, now } = context;
  const inPhase = (id: string, phase: Migration['stage']['phase']): Migration[] => {
    const migration = state.migrations.get(id);
    return migration?.stage.phase === phase ? [migration] : [];
  };
  if (state.migrations.size === 0) return;
  for (const { vm: id, host } of answer.granted) {
    const until = now + state.migrationSettings.timeoutMs;
    for (const one of inPhase(id, 'requested'))
      context.recordOnMigration(one, { type: 'MigrationPlaced', host, deadline: now + CONFIRM_MS, until });
  }
  for (const { vm: id, refusal } of answer.refused)
    for (const one of inPhase(id, 'requested')) takeRefusal(context, one, refusal);
  for (const one of (answer.handedOver ?? []).flatMap((id) => inPhase(id, 'moved')))
    context.recordOnMigration(one, {
      type: 'MigrationBooked',
      deadline: now + Math.max(watchOf(one.vm).highMs, CONFIRM_MS),
    });
  for (const one of answer.released.flatMap(({ vm: id }) => inPhase(id, 'releasing')))
    context.recordOnMigration(one, { type: 'MigrationReleased' });
}

function noteAbandoned(context: ReconcileContext, migration: Migration, error: string): void {
  if (stepOf(migration).phase !== 'abandoning') callOff(context, migration, failedWith(migration, error));
  context.recordOnMigration(migration, { type: 'MigrationAbandoned', deadline: context.now + CONFIRM_MS });
}

/** `stayed`, `ran` and `never` are final, so even a late report of one settles where the guest is. */
function takeUndecided(context: ReconcileContext, migration: Migration, observed: ObservedMigration): void {
  const sighting = context.sightings.of(migration);
  const { instance } = migration.vm;
  switch (observed.phase) {
    case 'waiting':
      Object.assign(sighting, { ticket: observed.ticket, relay: observed.relay });
      return;
    case 'sending':
      sighting.progress = observed.progress;
      return;
    case 'handed-over':
      if (!wasHandedOver(migration))
        context.recordOnMigration(migration, { type: 'MigrationHandedOver', deadline: context.now + CONFIRM_MS });
      return;
    case 'failed':
      if (canBeCalledOff(migration))
        callOff(context, migration, failedWith(migration, observed.error ?? 'no reason was given'));
      return;
    case 'stayed':
    case 'never':
      return noteAbandoned(context, migration, observed.error ?? 'no reason was given');
    case 'ran':
      failTasksOn(
        context,
        instance,
        ({ command }) => command === 'cancel-migration',
        refused(`It was too late: ${labelOf(instance)} runs on ${migration.to ?? ''}.`),
      );
      context.recordOnMigration(migration, {
        type: 'MigrationMoved',
        pauseMs: observed.pauseMs,
        forwards: observed.forwards,
      });
  }
}

/** Whether a host that has the migration's latest orders has carried them out. */
function isDone(migration: Migration, { host, vms }: Report, observed: ObservedMigration | undefined): boolean {
  const { phase } = stepOf(migration);
  if (phase === 'abandoning') return host === migration.to && (observed?.phase ?? 'failed') === 'failed';
  if (phase === 'abandoned') return observed === undefined || observed.phase === 'stayed';
  if (phase === 'discarding') return observed === undefined;
  const vm = phase === 'proving' && host === migration.to ? vms.find(({ id }) => id === migration.vm.id) : undefined;
  return vm?.status === 'running' && vm.guest === 'up';
}

/** A host speaks only for its own side, so that a source cannot say that the target never ran the guest. */
const isOwnSide = ({ from }: Migration, host: string, { phase }: ObservedMigration): boolean =>
  phase === 'failed' || (phase === 'sending' || phase === 'stayed' || phase === 'handed-over') === (host === from);

export function takeMigrationReport(context: ReconcileContext, report: Report): void {
  const { state, sightings, workQueue, outbox } = context;
  const { host, stamp } = report;
  const observations = new Map(report.migrations?.map((one) => [one.id, one]));
  for (const migration of state.migrationHosts.get(host) ?? []) {
    const observed = observations.get(migration.id);
    const { ticket } = sightings.of(migration);
    const before = sightings.statusOf(migration, host);
    observations.delete(migration.id);
    if (observed && isUndecided(migration) && isOwnSide(migration, host, observed))
      takeUndecided(context, migration, observed);
    const current = stamp.version >= migration.orderedAt;
    if (current || !answers(before))
      sightings.note(migration, host, current && isDone(migration, report, observed) ? 'done' : 'working');
    const hasNewTicket = !ticket && sightings.of(migration).ticket !== undefined;
    if (hasNewTicket) outbox.order(migration.from);
    if (hasNewTicket || sightings.statusOf(migration, host) !== before) workQueue.touch(migration.vm.instance);
  }
  if (observations.size > 0 && stamp.version < state.version) outbox.order(host);
}

/** Notes that a host is silent or written off. A fate is not replaced by the silence that goes on being announced. */
export function noteSilence(context: ReconcileContext, host: string, status: 'silent' | Fate): void {
  const { state, sightings, workQueue } = context;
  for (const migration of state.migrationHosts.get(host) ?? []) {
    const before = sightings.statusOf(migration, host);
    if (before === status || (status === 'silent' && !answers(before))) continue;
    sightings.note(migration, host, status);
    workQueue.touch(migration.vm.instance);
  }
}
