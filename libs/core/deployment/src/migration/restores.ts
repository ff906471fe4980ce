import { type DeploymentEvent, EventRecorder, type Recorded } from '@billet/contracts';
import { evolveDeployment } from '../state/evolve';
import { undecidedMigrationOf } from '../state/migration';
import { type Deployment, labelOf } from '../state/state';
import type { NewId } from '../reconcile/context';
import { isGone } from '../state/vm';

/**
 * Brings a restored deployment up to date with the migrations since its backup, so that no guest is removed for being on
 * another host. `places` has, by VM, the hosts that have it.
 * It changes the state, so pass a copy. Returns the events, which are to be stored before the freeze ends.
 */
export function followMigrations(
  state: Deployment,
  places: ReadonlyMap<string, readonly { readonly host: string }[]>,
  now: number,
  newId: NewId,
): Recorded<DeploymentEvent>[] {
  const recorder = new EventRecorder<DeploymentEvent>(now, 'conductor', (event) => evolveDeployment(state, event));
  recorder.cause = 'restore';
  for (const vm of state.vms.values()) {
    const [place, ...others] = places.get(vm.id) ?? [];
    const known = undecidedMigrationOf(vm);
    if (!place || others.length > 0 || vm.host === null || place.host === vm.host || isGone(vm)) continue;
    const record = (event: DeploymentEvent): void => recorder.record(event, undefined, labelOf(vm.instance));
    const migration = known?.to === place.host ? known.id : newId('migration');
    if (known && known.id !== migration) {
      record({ type: 'MigrationCalledOff', migration: known.id, obstacle: { kind: 'called-off' }, deadline: now });
      record({ type: 'MigrationAbandoned', migration: known.id, deadline: now });
    }
    if (known?.id !== migration) {
      record({ type: 'MigrationRequested', migration, vm: vm.id, why: 'migrate' });
      record({ type: 'MigrationPlaced', migration, host: place.host, deadline: now, until: now });
    }
    record({ type: 'MigrationMoved', migration, pauseMs: null, forwards: [] });
  }
  return recorder.events;
}
