import { type DiskRef, entry, type Hold, isEmptyDisk, type Why } from '@billet/contracts';
import type { PlannedEvent } from './planned-events';

/** What happened to one instance in a rehearsal. */
export interface InstanceChange {
  readonly id: string;
  /** GROUP/INDEX, as the instance's first event gave it. */
  label: string | null;
  az: string | null;
  /** Why the instance got a new VM, was restarted or was removed. Null if none of those happened. */
  why: Why | null;
  /** The instance in another zone whose place this one takes. */
  movesFrom: string | null;
  /** The kind of new disk that its new VM gets, if any. */
  disk: 'empty' | 'copied' | 'restored' | null;
  /** The orphan that the instance takes. */
  attaches: DiskRef | null;
  hold: Hold | null;
  /** Whether the command itself named the instance. */
  named: boolean;
}

/** Whether the work goes on with or without the command, unless the command names the instance. */
export const isUpkeep = (why: Why | null): boolean =>
  why === 'drain' || why === 'heal' || why === 'evict' || why === 'migrate';

/** A scale-in that fails in its rehearsal is undone there. The real one may not fail, so its plan still shows what it removes. */
export const isScaledIn = ({ why }: InstanceChange): boolean => why === 'scale-in';

/** `owners` has the instances by VM and by migration. */
function instancesIn(event: PlannedEvent, owners: ReadonlyMap<string, string>): readonly string[] {
  switch (event.type) {
    case 'MigrationMoved':
    case 'VmGrowthGranted':
      return [owners.get('vm' in event ? event.vm : event.migration) ?? []].flat();
    case 'InstancesHeld':
    case 'RecreateRequested':
    case 'RestartRequested':
      return event.instances;
    case 'InstanceAdded':
    case 'InstanceRetired':
    case 'VmRequested':
    case 'DiskAttachRequested':
    case 'DiskRestoreRequested':
    case 'EvictionRequested':
      return [event.instance];
    default:
      return [];
  }
}

function take(change: InstanceChange, event: PlannedEvent, reasons: ReadonlyMap<string, Why>): void {
  switch (event.type) {
    case 'MigrationMoved':
      change.why ??= reasons.get(event.migration) ?? null;
      break;
    case 'VmGrowthGranted':
      if (change.why === null || isUpkeep(change.why)) change.why = 'disk';
      break;
    case 'InstanceAdded':
      change.az = event.az;
      change.movesFrom = event.relieves?.instance ?? null;
      change.why = event.relieves?.why ?? 'new';
      change.attaches = event.reclaims ?? null;
      break;
    case 'InstanceRetired':
      change.why = event.why === 'withdrawn' ? (change.why ?? 'new') : event.why;
      break;
    case 'VmRequested':
      // An instance that is updated and then drained was still updated.
      if (change.why === null || !isUpkeep(event.why)) change.why = event.why;
      if (event.disk?.fresh && change.disk !== 'empty')
        change.disk = isEmptyDisk(event.disk) ? 'empty' : event.disk.copyOf ? 'copied' : 'restored';
      break;
    case 'RecreateRequested':
      change.why = 'recreate';
      break;
    case 'RestartRequested':
      change.why = 'restart';
      break;
    case 'DiskAttachRequested':
      change.attaches = event.disk;
      break;
    case 'DiskRestoreRequested':
      change.disk = 'restored';
      break;
    case 'InstancesHeld':
      change.hold = event.hold;
      break;
    default:
  }
}

/** What happened to each instance, in the order in which their VMs were requested. */
export function instanceChangesIn(
  events: readonly PlannedEvent[],
  ownersBefore: ReadonlyMap<string, string>,
): InstanceChange[] {
  const owners = new Map(ownersBefore);
  const reasons = new Map<string, Why>();
  const instanceChanges = new Map<string, InstanceChange>();
  for (const event of events) {
    if (event.type === 'VmRequested') owners.set(event.vm, event.instance);
    if (event.type === 'MigrationRequested') {
      owners.set(event.migration, owners.get(event.vm) ?? '');
      reasons.set(event.migration, event.why);
    }
    for (const id of instancesIn(event, owners)) {
      const change = entry(instanceChanges, id, (): InstanceChange => ({
        id,
        label: null,
        az: null,
        why: null,
        movesFrom: null,
        disk: null,
        attaches: null,
        hold: null,
        named: false,
      }));
      change.label ??= event.about;
      change.named ||= event.cause === 'command';
      take(change, event, reasons);
      if (event.type === 'VmRequested' && instanceChanges.delete(id)) instanceChanges.set(id, change);
    }
  }
  return [...instanceChanges.values()];
}
