import type { TaskView } from '@billet/contracts';
import { createContext } from 'preact';

export const SessionContext = createContext({
  mayChange: false,
  /** Tells the operator of a task that they have started. */
  announce: (task: TaskView): void => void task,
});
