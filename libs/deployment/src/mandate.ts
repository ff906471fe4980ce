import type { Task } from '@billet/contracts';
import type { Deployment, Group } from './state';

export const covers = (task: Task, group: Group): boolean => task.group === null || task.group === group.name;

/** The newest open task that works on the group and passes the test. */
export function taskOn(state: Deployment, group: Group, test: (task: Task) => boolean = () => true): Task | undefined {
  let newest: Task | undefined;
  for (const task of state.openTasks) if (covers(task, group) && test(task)) newest = task;
  return newest;
}

const resizes = ({ command, failure }: Task): boolean => !failure && (command === 'deploy' || command === 'scale');

/** First VMs and moves need a task behind them. Once it fails, they stop. */
export const mayGrow = (state: Deployment, group: Group): boolean => taskOn(state, group, resizes) !== undefined;

export const isForced = (state: Deployment, group: Group): boolean =>
  taskOn(state, group, ({ force, failure }) => force && !failure) !== undefined;
