import {
  bug,
  type ClaimRequest,
  type Handover,
  ifLocal,
  inPool,
  type MigrationOrder,
  orphanOfMigration,
  type Release,
  type VmOrder,
} from '@billet/contracts';
import { isUndecided, type Migration, stepOf } from '../state/migration';
import type { Deployment, Instance } from '../state/state';
import type { Vm } from '../state/vm';
import type { Sightings } from './sightings';

/* A migration's parts of the asks and the orders. */

export const awaitsScheduler = ({ stage: { phase } }: Migration): boolean =>
  phase === 'requested' || phase === 'moved' || phase === 'releasing';

export function claimRequestOf({ id, vm, from, wantedOn }: Migration): ClaimRequest {
  const { instance, az, disk, migrationTries } = vm;
  const hardware = vm.hardware ?? bug(`${vm.id} cannot migrate`);
  return {
    vm: id,
    instance: instance.id,
    index: instance.index,
    az,
    elsewhere: [],
    after: null,
    beside: vm.id,
    avoid: migrationTries.attempts.map(({ host }) => host),
    leaves: from,
    ips: [],
    disk: null,
    migration: {
      diskSize: ifLocal(disk)?.size ?? 0,
      ...inPool(disk?.pool),
      hardware,
      ...(wantedOn !== null && { to: wantedOn }),
    },
  };
}

export const handoversOf = ({ migrations }: Instance): Handover[] =>
  migrations.flatMap(({ id, vm, to, pauseMs, stage }) =>
    stage.phase === 'moved' && to !== null ? { migration: id, vm: vm.id, to, pauseMs } : [],
  );

export const migrationReleasesOf = ({ migrations }: Instance): Release[] =>
  migrations.flatMap(({ id, stage }) =>
    stage.phase === 'releasing'
      ? { vm: id, failed: false, keepAddresses: false, ...(stage.keepsDisk && { orphan: orphanOfMigration(id) }) }
      : [],
  );

function sourceOrder(state: Deployment, migration: Migration, sightings?: Sightings): MigrationOrder | null {
  const names = { id: migration.id, vm: migration.vm.id };
  const step = stepOf(migration);
  switch (step.phase) {
    case 'copying':
    case 'handed-over':
      return {
        ...names,
        step: 'send',
        ticket: sightings?.of(migration).ticket,
        maxPauseMs: state.migrationSettings.maxPauseMs,
      };
    case 'abandoning':
    case 'moved':
    case 'proving':
      return { ...names, step: 'hold' };
    case 'abandoned':
      return { ...names, step: 'resume' };
    case 'discarding':
      return { ...names, step: step.keepsDisk ? 'orphan' : 'discard' };
    default:
      return null;
  }
}

function targetOrder(migration: Migration, orderFor: (vm: Vm) => VmOrder): MigrationOrder | null {
  const { id, vm } = migration;
  if (stepOf(migration).phase === 'abandoning') return { id, vm: vm.id, step: 'abandon' };
  const source = vm.forwards.find(({ guest }) => guest === vm.launch.balancing?.port);
  return isUndecided(migration) ? { id, vm: vm.id, step: 'receive', order: orderFor(vm), source } : null;
}

export const migrationOrdersFor = (
  state: Deployment,
  host: string,
  orderFor: (vm: Vm) => VmOrder,
  sightings?: Sightings,
): MigrationOrder[] =>
  [...(state.migrationHosts.get(host) ?? [])].flatMap(
    (one) => (host === one.from ? sourceOrder(state, one, sightings) : targetOrder(one, orderFor)) ?? [],
  );
