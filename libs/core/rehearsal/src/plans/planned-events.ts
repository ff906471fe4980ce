import type { DeploymentEvent, Recorded } from '@billet/contracts';

/** The events that a plan is read from. A rehearsal keeps no others, which are nine in ten. */
const PLANNED = [
  'RevisionDeclared',
  'InstanceAdded',
  'InstanceRetired',
  'InstancesHeld',
  'RecreateRequested',
  'RestartRequested',
  'VmRequested',
  'VmReconfigured',
  'VmIngressOrdered',
  'VmGrowthGranted',
  'EvictionRequested',
  'MigrationRequested',
  'MigrationMoved',
  'DiskAttachRequested',
  'DiskRestoreRequested',
  'DiskReturned',
  'SnapshotRequested',
] as const satisfies readonly DeploymentEvent['type'][];

export type PlannedEvent = Recorded<Extract<DeploymentEvent, { type: (typeof PLANNED)[number] }>>;

const types = new Set<string>(PLANNED);
export const isPlanned = (event: Recorded<DeploymentEvent>): event is PlannedEvent => types.has(event.type);
