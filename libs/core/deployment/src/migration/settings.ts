import { canonical, MIGRATION_DEFAULTS, type MigrationSettings } from '@billet/contracts';
import type { ReconcileContext } from '../reconcile/context';
import type { Deployment } from '../state/state';

export const changesSettings = (state: Deployment, settings: MigrationSettings = MIGRATION_DEFAULTS): boolean =>
  settings !== state.migrationSettings && canonical(settings) !== canonical(state.migrationSettings);

/** Records the cloud config's `migration` settings in the deployment, if they have changed. */
export function takeSettings(context: ReconcileContext, settings: MigrationSettings = MIGRATION_DEFAULTS): void {
  if (!changesSettings(context.state, settings)) return;
  context.record({ type: 'MigrationConfigured', settings });
  context.workQueue.touchAll();
}
