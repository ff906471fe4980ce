import { type DeploymentEvent, type Failure, PACE, refused, type Task, thousands } from '@billet/contracts';
import { Sightings } from '../migration/sightings';
import { WorkQueue } from '../reconcile/work-queue';
import { Balancers } from '../traffic/balancers';
import { isLeaving } from '../state/instance-intent';
import { Outbox } from '../messaging/outbox';
import { assignZones } from '../reconcile/zone-assignment';
import { type Deployment, type Instance, instanceOf, isProtected, labelOf, orphanToAttach } from '../state/state';
import { type NewId, ReconcileContext } from '../reconcile/context';
import { diskFor } from '../reconcile/desired-changes';

/*
 * Enforces `protect_disks`. The deployed revision's setting counts, so a deploy cannot lift the protection for itself.
 */

const NAMED = 5;

/** A copy of the deployment as it would be after the event, once every group has its instances and zones. */
function stateAfter(
  { state, now }: ReconcileContext,
  event: DeploymentEvent,
  task: Pick<Task, 'id' | 'actor'>,
): Deployment {
  const copy = structuredClone(state);
  const workQueue = new WorkQueue(copy);
  let ids = 0;
  const newId: NewId = (kind) => `rehearsed-${kind}-${++ids}`;
  const sightings = new Sightings();
  const context = new ReconcileContext(
    copy,
    workQueue,
    new Outbox(copy, workQueue.backends, sightings, PACE),
    new Balancers(),
    sightings,
    now,
    newId,
    now,
  );
  context.record(event, task);
  assignZones(context);
  return copy;
}

function keepsDisk(state: Deployment, before: Instance): boolean {
  const instance = instanceOf(state, before.id);
  if (isLeaving(instance)) return false;
  const wanted = diskFor(state, instance);
  // A pending attach-disk or restore-disk counts as keeping the disk, because it is how an operator recovers data.
  if (wanted?.snapshot !== undefined) return true;
  const kept = orphanToAttach(before)?.id ?? before.disk?.id;
  return wanted !== null && (kept === undefined || kept === (wanted.copyOf ?? wanted).id);
}

/** Refuses a new revision or count that would leave a protected instance without its disk. */
export function protectionAgainst(
  context: ReconcileContext,
  event: DeploymentEvent,
  task: Pick<Task, 'id' | 'actor'>,
): Failure | null {
  if (event.type !== 'RevisionDeclared' && event.type !== 'GroupScaled') return null;
  const guarded = [...context.state.groups.values()]
    .flatMap(({ spec, instances }) => (spec.protectDisks ? [...instances] : []))
    .filter((one) => isProtected(one) && !isLeaving(one));
  if (guarded.length === 0) return null;
  const after = stateAfter(context, event, task);
  const losers = guarded.filter((one) => !keepsDisk(after, one));
  if (losers.length === 0) return null;
  const labels = losers.slice(0, NAMED).map(labelOf).join(', ');
  const more = losers.length > NAMED ? ` and ${thousands(losers.length - NAMED)} more` : '';
  const groups = [...new Set(losers.map(({ group }) => group.name))].join(' and ');
  return refused(
    `That would leave ${labels}${more} without ${losers.length === 1 ? 'its disk' : 'their disks'}, and the deployed revision has protect_disks on ${groups}. To let the data go, first deploy a manifest that only removes protect_disks.`,
  );
}
