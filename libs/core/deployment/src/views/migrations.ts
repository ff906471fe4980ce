import type { MigrationView, Reply } from '@billet/contracts';
import { isLive, standingObstacleTo } from '../migration/obstacles';
import type { Sightings } from '../migration/sightings';
import { isStalled, type Migration, type MigrationStep, stepOf, wasHandedOver } from '../state/migration';
import { type Deployment, labelOf } from '../state/state';

const STATES: Readonly<Record<Exclude<MigrationStep['phase'], 'releasing'>, MigrationView['state']>> = {
  requested: 'queued',
  preparing: 'preparing',
  rerouting: 'preparing',
  copying: 'copying',
  'handed-over': 'copying',
  abandoning: 'abandoning',
  abandoned: 'abandoned',
  moved: 'moved',
  proving: 'moved',
  discarding: 'moved',
};

function stateOf(migration: Migration): MigrationView['state'] {
  const { phase } = stepOf(migration);
  if (phase === 'releasing') return migration.vm.host === migration.to ? 'moved' : 'abandoned';
  return isStalled(migration) && wasHandedOver(migration) ? 'unknown' : STATES[phase];
}

export const migrationViews = ({ name, migrations }: Deployment, sightings?: Sightings): MigrationView[] =>
  Array.from(migrations.values(), (migration) => {
    const { id, vm, task, from, to, pauseMs } = migration;
    const { copiedBytes = 0, totalBytes = 0, bytesPerSecond = 0 } = sightings?.of(migration).progress ?? {};
    const state = stateOf(migration);
    const rate = state === 'copying' ? bytesPerSecond : 0;
    return {
      id,
      deployment: name,
      instance: labelOf(vm.instance),
      vm: vm.id,
      task: task?.id ?? null,
      from,
      to,
      state,
      copied_bytes: state === 'moved' ? totalBytes : copiedBytes,
      total_bytes: totalBytes,
      bytes_per_second: rate,
      seconds_left: rate > 0 ? Math.ceil(Math.max(0, totalBytes - copiedBytes) / rate) : null,
      pause_ms: pauseMs,
    };
  });

/** Which VMs would migrate if their host were drained, provided that another host can take them. */
export const migratableVms = (state: Deployment): Reply<'migratableVms'> =>
  [...state.instances.values()].flatMap(({ vm }) => {
    if (!vm || !isLive(state, vm.instance)) return [];
    const obstacle = standingObstacleTo(vm);
    return obstacle ? { vm: vm.id, obstacle } : { vm: vm.id, hardware: vm.hardware ?? undefined };
  });
