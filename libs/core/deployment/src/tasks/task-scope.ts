import type { Task } from '@billet/contracts';
import { isDriving, isRollout } from '../state/rollout-state';
import type { Deployment, Group, Instance } from '../state/state';

/** Whether the task's work is on the group's VMs. A snapshot changes none, so no other work is put down to it. */
export const covers = (task: Task, group: Group): boolean =>
  task.group === null || (task.group === group.name && task.command !== 'take-snapshot');

/** The newest open task that works on the group and passes the test. */
export function taskOn(state: Deployment, group: Group, test: (task: Task) => boolean = () => true): Task | undefined {
  let newest: Task | undefined;
  for (const task of state.openTasks) if (covers(task, group) && test(task)) newest = task;
  return newest;
}

const resizes = (task: Task): boolean => isDriving(task) && (isRollout(task) || task.command === 'scale');

/** Whether an open task wants the group's instances added or moved. That stops when the task fails. */
export const mayGrow = (state: Deployment, group: Group): boolean => taskOn(state, group, resizes) !== undefined;

export const isScaling = (state: Deployment, group: Group): boolean =>
  taskOn(state, group, (task) => task.command === 'scale' && isDriving(task)) !== undefined;

/** The newest open task that works on the instance and passes the test. */
export const taskOnOne = (
  state: Deployment,
  { id, group }: Instance,
  test: (task: Task) => boolean = () => true,
): Task | undefined => taskOn(state, group, (task) => (task.only ?? id) === id && test(task));
