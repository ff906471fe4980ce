import { type Task, taskKindOf } from '@billet/contracts';

/* The state of a deployment's newest revision, and the one table of its transitions. */

export type Rollout =
  /** `halted`: the rollout failed or was cancelled, and nothing more is changed to match the revision. */
  | { readonly phase: 'complete' | 'rolling' | 'paused' | 'halted' | 'deleting' }
  /** The rollout has failed, and its task is about to declare the revision that undoes it. */
  | { readonly phase: 'failed'; readonly task: string };

type Trigger = 'declare' | 'delete' | 'pause' | 'resume' | 'succeed' | 'fail' | 'halt' | 'deleted';

/** A new revision or a deletion takes over from whatever is going on. */
const TAKEN_OVER = { declare: 'rolling', delete: 'deleting' } as const;
const CUT_SHORT = { fail: 'failed', halt: 'halted' } as const;

const TRANSITIONS: Readonly<Record<Rollout['phase'], Partial<Record<Trigger, Rollout['phase']>>>> = {
  complete: TAKEN_OVER,
  rolling: { ...TAKEN_OVER, ...CUT_SHORT, pause: 'paused', succeed: 'complete' },
  paused: { ...TAKEN_OVER, ...CUT_SHORT, resume: 'rolling' },
  failed: { ...TAKEN_OVER, ...CUT_SHORT },
  halted: TAKEN_OVER,
  deleting: { ...TAKEN_OVER, deleted: 'complete' },
};

export function rolloutAfter(rollout: Rollout, trigger: Trigger, task = ''): Rollout {
  const phase = TRANSITIONS[rollout.phase][trigger];
  if (phase === undefined) return rollout;
  return phase === 'failed' ? { phase, task } : { phase };
}

interface HasRollout {
  readonly rollout: Rollout;
}

/** Whether a rollout is in progress, paused or not. */
export const isRolling = ({ rollout: { phase } }: HasRollout): boolean => phase === 'rolling' || phase === 'paused';

export const isPaused = ({ rollout }: HasRollout): boolean => rollout.phase === 'paused';

export const isHalted = ({ rollout: { phase } }: HasRollout): boolean => phase === 'halted' || phase === 'failed';

/** Whether the task brings the whole deployment to a spec. */
export const isRollout = ({ command }: Task): boolean => taskKindOf(command) === 'rollout';

/** Whether the task still makes changes. One that has failed only cleans up, unless it is rolling back. */
export const isDriving = ({ failure, sequel }: Task): boolean => !failure || sequel?.step === 'rolling-back';

export const rolloutsOf = ({ openTasks }: { readonly openTasks: ReadonlySet<Task> }): Task[] =>
  [...openTasks].filter((task) => isRollout(task) && isDriving(task));
