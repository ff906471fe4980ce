import { type DeploymentEvent, type DiskPolicy, ifLocal, type Task, type Why } from '@billet/contracts';
import { taskOnOne } from '../tasks/task-scope';
import type { Deployment, Instance } from '../state/state';
import { isOffForDrain, removalOf, type Vm } from '../state/vm';

/* Who wants an instance off its host: an `evict` or `migrate` command, or a drain of that host. */

export interface Eviction {
  readonly why: 'evict' | 'migrate' | 'drain';
  readonly host: string;
  readonly disks: DiskPolicy;
  readonly force: boolean;
  /** Whether the command itself asks for live migration, and the host that it names. */
  readonly live: boolean;
  readonly to: string | null;
}

export const isEviction = (why: Why): boolean => why === 'evict' || why === 'migrate' || why === 'drain';

/** Whether the task wants its one instance moved, and has not failed. */
export const isEvicting = ({ only, failure, command }: Task): boolean =>
  only !== null && !failure && command !== 'cancel-migration';

export function evictionOf(state: Deployment, instance: Instance): Eviction | null {
  const { evicted, vm, disk } = instance;
  const named = evicted && (vm?.id ?? evicted.vm) === evicted.vm;
  const task = named && taskOnOne(state, instance, isEvicting);
  if (task) {
    const { host, moveDisk, migrate } = evicted;
    const how = {
      disks: moveDisk ? 'move' : 'block',
      force: task.force,
      live: migrate !== undefined,
      to: migrate?.to ?? null,
    } as const;
    return { why: migrate ? 'migrate' : 'evict', host, ...how };
  }
  const host = (vm ?? ifLocal(disk))?.host ?? '';
  const terms = state.drains.get(host);
  return terms?.task && (terms.only?.includes(vm?.id ?? '') ?? true)
    ? { why: 'drain', host, disks: terms.disks, force: terms.force, live: terms.live === true, to: null }
    : null;
}

export function isBeingDrained({ drains }: Deployment, { id, host }: Vm): boolean {
  const terms = drains.get(host ?? '');
  return Boolean(terms?.task) && (terms?.only?.includes(id) ?? true);
}

/** Whether a drain powered the VM off in place. It stays off until its host is uncordoned. */
export const staysOffForDrain = ({ drains }: Deployment, vm: Vm): boolean =>
  isOffForDrain(vm) && drains.has(vm.host ?? '');

/** The drain task that an event is recorded under, if a drain caused the event. */
export function drainBehind(
  { drains }: Deployment,
  instance: Instance,
  event: DeploymentEvent,
): Pick<Task, 'id' | 'actor'> | undefined {
  if (drains.size === 0) return undefined;
  const { inFlight, vm, leaving, displacedFrom } = instance;
  const left = leaving.find((one) => removalOf(one)?.why === 'drain');
  const why =
    ('why' in event && event.why !== 'withdrawn' ? event.why : inFlight?.why) ??
    (left || event.type === 'EvictionBlocked' ? 'drain' : null);
  const terms = why === 'drain' ? drains.get(left?.host ?? displacedFrom ?? vm?.host ?? '') : undefined;
  return terms?.task ? { id: terms.task, actor: terms.actor } : undefined;
}
