import type { TaskView } from '@billet/contracts';
import { createContext } from 'preact';

export const SessionContext = createContext({
  mayChange: false,
  /** The routes that the user may use, as in `GET /pools`. */
  may: [] as readonly string[],
  /** Follows a task that the operator has started to its outcome. */
  announce: (task: TaskView): void => void task,
});
