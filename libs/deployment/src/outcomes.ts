import type { Failure, Task } from '@billet/contracts';
import type { Agenda } from './agenda';
import { backoffMs } from './backoff';
import { covers } from './mandate';
import { canBeCalledBack, type Deployment, type Group, type Instance, labelOf } from './state';
import type { Turn } from './turn';

/** A failed `scale` leaves the group at the size that it had, so that its floor stays within reach. */
function undoScale(turn: Turn, group: Group, task: Task): void {
  if (group.countBefore === null) return;
  // By name, since the rules of scale-in could pick an older instance, and orphan its disk.
  for (const one of group.instances) {
    if (one.since < task.firstVersion || one.relieves || one.retiring || group.count <= group.countBefore) continue;
    turn.recordOn(one, { type: 'InstanceRetired', instance: one.id, why: 'withdrawn' });
  }
  const standing = [...group.instances].filter((one) => !one.retiring || canBeCalledBack(one));
  const count = Math.min(group.countBefore, standing.length);
  if (count !== group.count) turn.record({ type: 'GroupScaled', group: group.name, count }, task);
}

/** The instance is left alone until its next try, and the tasks that needed it wind up. */
export function fail(turn: Turn, instance: Instance, failure: Failure): void {
  const { group, provenLaunch, setbacks } = instance;
  // One that never worked has nothing to be healed back to. It waits for the next command.
  const retryAt = provenLaunch ? turn.now + backoffMs(setbacks + 1) : null;
  turn.recordOn(instance, { type: 'InstanceFailed', instance: instance.id, failure, retryAt });
  for (const task of turn.state.openTasks) {
    if (task.failure || !covers(task, group) || task.command === 'delete-deployment') continue;
    turn.record({ type: 'TaskFaltered', id: task.id, failure }, task);
    if (task.command === 'scale') undoScale(turn, group, task);
    turn.agenda.touchAll();
  }
}

export function remainingFor(state: Deployment, agenda: Agenda, task: Task): number {
  let remaining = 0;
  for (const group of state.groups.values()) if (covers(task, group)) remaining += agenda.board(group).unsettled.size;
  return remaining;
}

/** What is still there when a deletion has nothing left to do can only be on a silent host. */
function leftBehind(state: Deployment): Failure | null {
  const [vm] = [...state.hosts.values()].flatMap((vms) => [...vms]);
  return vm?.host ? { code: 'host-silent', instance: labelOf(vm.instance), host: vm.host } : null;
}

/** Call it only once nothing more can be done in this turn. */
export function endFinishedTasks(turn: Turn): boolean {
  const { state, agenda } = turn;
  if (state.exists && state.manifest === null && state.groups.size === 0) {
    turn.record({ type: 'DeploymentDeleted' }, [...state.openTasks].at(-1));
  }
  const finished = [...state.openTasks].filter((task) => remainingFor(state, agenda, task) === 0);
  for (const task of finished) {
    const failure = task.failure ?? (task.command === 'delete-deployment' ? leftBehind(state) : null);
    turn.record({ type: 'TaskEnded', id: task.id, failure }, task);
  }
  return finished.length > 0;
}
