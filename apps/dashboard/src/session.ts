import type { TaskView } from '@billet/contracts';
import { createContext } from 'preact';

export const SessionContext = createContext({
  mayChange: false,
  /** Follows a task that the operator has started to its outcome. */
  announce: (task: TaskView): void => void task,
});
