import type { Why } from '@billet/contracts';

/* What is wanted of an instance, and the one table of its transitions. */

type BaseIntent =
  | { readonly kind: 'run' }
  /** `stop` keeps the VM, powered off. `detach` keeps only the instance, its addresses and its disk. */
  | { readonly kind: 'start' | 'recreate' | 'stop' | 'detach'; readonly task: string | null }
  /** A restart waits for the gate. It is `restarting` from the VM's power-off until the VM is healthy again. */
  | { readonly kind: 'restart' | 'hard-restart' | 'restarting'; readonly task: string | null };

export type InstanceIntent =
  | BaseIntent
  /** The instance is to be removed. It goes back to `before` if it is needed after all. */
  | { readonly kind: 'retire'; readonly why: Why; readonly by: 'deploy' | 'other'; readonly before: BaseIntent }
  /** A deploy will remove the instance later. Until then it is healed, and `before` applies. */
  | { readonly kind: 'outgoing'; readonly why: Why; readonly before: BaseIntent };

type Command = Exclude<BaseIntent['kind'], 'run' | 'restarting'>;

/** `stop-failed`: the instance failed while its VM was still serving. */
export type Trigger = Command | 'powered-off' | 'vm-replaced' | 'vm-proven' | 'failed' | 'stop-failed';

const COMMANDS = { start: 'start', recreate: 'recreate', stop: 'stop', detach: 'detach' } as const;

const RESTARTS = { restart: 'restart', 'hard-restart': 'hard-restart' } as const;

/** An operator's command is cancelled when it fails, so that it never happens later by surprise. */
const CALLED_OFF = { failed: 'run', 'stop-failed': 'run' } as const;

/** A new VM has booted too, so it stands for the restart. */
const BEFORE_RESTART = {
  ...COMMANDS,
  ...RESTARTS,
  ...CALLED_OFF,
  'powered-off': 'restarting',
  'vm-replaced': 'run',
} as const;

const TRANSITIONS: Readonly<Record<BaseIntent['kind'], Partial<Record<Trigger, BaseIntent['kind']>>>> = {
  run: { ...COMMANDS, ...RESTARTS },
  restart: BEFORE_RESTART,
  'hard-restart': BEFORE_RESTART,
  restarting: { ...COMMANDS, ...RESTARTS, ...CALLED_OFF, 'vm-replaced': 'run', 'vm-proven': 'run' },
  start: { ...COMMANDS, ...RESTARTS, ...CALLED_OFF, 'vm-replaced': 'run', 'vm-proven': 'run' },
  recreate: { ...COMMANDS, ...CALLED_OFF, 'vm-replaced': 'run' },
  stop: { start: 'start', stop: 'stop', detach: 'detach', 'stop-failed': 'run' },
  detach: { start: 'start', detach: 'detach', 'stop-failed': 'run' },
};

export const RUN: BaseIntent = { kind: 'run' };

export const baseIntentOf = (intent: InstanceIntent): BaseIntent => ('before' in intent ? intent.before : intent);

export function intentAfter(intent: InstanceIntent, trigger: Trigger, task: string | null = null): InstanceIntent {
  const kind = TRANSITIONS[baseIntentOf(intent).kind][trigger];
  if (kind === undefined) return intent;
  const base = kind === 'run' ? RUN : { kind, task };
  return 'before' in intent ? { ...intent, before: base } : base;
}

/** The intent of an instance that is to be removed. A null `why` cancels the removal. */
export const retired = (intent: InstanceIntent, why: Why | null): InstanceIntent =>
  why === null ? baseIntentOf(intent) : { kind: 'retire', why, by: 'other', before: baseIntentOf(intent) };

export const postponed = (intent: InstanceIntent): InstanceIntent =>
  intent.kind === 'retire' ? { kind: 'outgoing', why: intent.why, before: intent.before } : intent;

export const removedByDeploy = (intent: InstanceIntent): InstanceIntent =>
  'before' in intent ? { ...intent, kind: 'retire', by: 'deploy' } : intent;

interface HasIntent {
  readonly intent: InstanceIntent;
}

export const isRetiring = ({ intent }: HasIntent): boolean => intent.kind === 'retire';

export const isOutgoing = ({ intent }: HasIntent): boolean => intent.kind === 'outgoing';

/** Whether the instance is to be removed, now or later. */
export const isLeaving = ({ intent }: HasIntent): boolean => 'before' in intent;

export const whyLeaving = ({ intent }: HasIntent): Why | null => ('before' in intent ? intent.why : null);

/** Whether a deploy is removing the instance, as opposed to a `scale`. */
export const isRemovedByDeploy = ({ intent }: HasIntent): boolean =>
  intent.kind === 'outgoing' || (intent.kind === 'retire' && intent.by === 'deploy');

/** Whether an operator has stopped the instance, hard or not. */
export function isStopped({ intent }: HasIntent): boolean {
  const { kind } = baseIntentOf(intent);
  return kind === 'stop' || kind === 'detach';
}

/** Whether the instance is neither stopped nor being removed now. */
export const shouldRun = (instance: HasIntent): boolean => !isStopped(instance) && !isRetiring(instance);

/** Whether the instance is stopped, and still counts toward its group's size. */
export const isHeld = (instance: HasIntent): boolean => isStopped(instance) && !isLeaving(instance);

/** The command by which an operator has asked for a VM for this instance, if any. */
export function requestedBy({ intent }: HasIntent): 'start' | 'recreate' | null {
  const { kind } = baseIntentOf(intent);
  return kind === 'start' || kind === 'recreate' ? kind : null;
}

/** The restart that the instance waits to begin, if any. */
export function pendingRestartOf({ intent }: HasIntent): { hard: boolean; task: string | null } | null {
  const base = baseIntentOf(intent);
  return base.kind === 'restart' || base.kind === 'hard-restart'
    ? { hard: base.kind !== 'restart', task: base.task }
    : null;
}

export const isRestarting = ({ intent }: HasIntent): boolean => baseIntentOf(intent).kind === 'restarting';
