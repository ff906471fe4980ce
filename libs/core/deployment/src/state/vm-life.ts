import type { EventOf, Refusal, Why } from '@billet/contracts';

/*
 * A VM's life, and the one table of its transitions. The usual way is:
 *
 *    requested → creating → created → starting → running → draining → stopping → deleting → gone
 *
 * `stop` goes from `stopping` to `stopped`, and `start` goes from there to `starting`.
 */

/** The VM is powered off, and keeps its room and its root disk. */
interface PowerOff {
  readonly kind: 'power-off';
  readonly why: 'stop' | 'drain' | 'restart';
  /** Whether the VM is ended without asking its guest. */
  readonly hard: boolean;
}

/** `timeout`: the host did not answer in time, so the VM may have begun to run all the same. */
type CreateFailure = 'error' | 'timeout';

/** The VM is deleted. */
export interface Removal {
  readonly kind: 'remove';
  readonly why: Why;
  readonly createFailure: CreateFailure | null;
}

/** What the gate has let happen to a VM. */
export type Exit = PowerOff | Removal;

interface Stopping {
  readonly phase: 'stopping';
  readonly exit: Exit;
  readonly deadline: number;
}

interface Deleting {
  readonly phase: 'deleting';
  readonly exit: Removal;
  readonly deadline: number;
  /** Whether the host has reported the VM powered off. Otherwise it may run until it is reported gone. */
  readonly wasOff: boolean;
}

export type VmLife =
  /** The VM waits for the scheduler to place it. */
  | { readonly phase: 'requested' }
  | { readonly phase: 'refused'; readonly refusal: Refusal }
  /** A null deadline, here and in `starting`, comes from an event of format 1 or 2. */
  | { readonly phase: 'creating'; readonly deadline: number | null }
  | { readonly phase: 'create-failed'; readonly failure: CreateFailure }
  /** The VM is on its host and has never run. It waits for the VM that it replaces, or for earlier groups. */
  | { readonly phase: 'created' }
  | { readonly phase: 'starting'; readonly deadline: number | null }
  | { readonly phase: 'running' }
  | { readonly phase: 'crashed' }
  /** The VM left its backend at the stream's version `since`, and runs on until its open requests have finished. */
  | {
      readonly phase: 'draining';
      readonly exit: Exit;
      readonly since: number;
      readonly notBefore: number;
      readonly until: number;
    }
  | Stopping
  | { readonly phase: 'stopped'; readonly exit: PowerOff }
  | Deleting
  /** The host did not confirm the step in time. The VM keeps its claim until the host does, or is written off. */
  | { readonly phase: 'stranded'; readonly step: Stopping | Deleting }
  /** The VM is deleted, and waits for the scheduler to release its claim. */
  | { readonly phase: 'gone'; readonly exit: Removal }
  /** The VM is deleted, and its claim holds only its addresses, for an instance that was stopped hard. */
  | { readonly phase: 'parked'; readonly exit: Removal };

type Phase = VmLife['phase'];
export type LifeIn<P extends Phase> = Extract<VmLife, { phase: P }>;

const LIFE_EVENTS = [
  'VmPlaced',
  'VmRefused',
  'VmCreated',
  'VmCreateFailed',
  'VmStartOrdered',
  'VmStarted',
  'VmCrashed',
  'VmPowerOffOrdered',
  'VmCleared',
  'VmDrained',
  'VmStopped',
  'VmStranded',
  'VmGone',
  'VmReleased',
] as const;
type LifeEventType = (typeof LIFE_EVENTS)[number];
type ExitEvent = EventOf<'VmCleared' | 'VmPowerOffOrdered'>;

type Transition<P extends Phase, T extends LifeEventType> = (
  life: LifeIn<P>,
  event: EventOf<T>,
  version: number,
) => VmLife;

const removal = (life: VmLife, { why }: EventOf<'VmCleared'>): Removal => ({
  kind: 'remove',
  why,
  createFailure: life.phase === 'create-failed' ? life.failure : null,
});

const exitFor = (life: VmLife, event: ExitEvent): Exit =>
  event.type === 'VmCleared'
    ? removal(life, event)
    : {
        kind: 'power-off',
        why: event.why === 'drain' || event.why === 'restart' ? event.why : 'stop',
        hard: event.hard === true,
      };

const to = (phase: 'created' | 'running' | 'crashed'): (() => VmLife) => {
  const life = { phase };
  return () => life;
};

const start = (_: VmLife, { deadline }: EventOf<'VmStartOrdered'>): VmLife => ({
  phase: 'starting',
  deadline: deadline ?? null,
});

const failCreate = (_: VmLife, { timedOut }: EventOf<'VmCreateFailed'>): VmLife => ({
  phase: 'create-failed',
  failure: timedOut ? 'timeout' : 'error',
});

const stop = (life: VmLife, event: ExitEvent): Stopping => ({
  phase: 'stopping',
  exit: exitFor(life, event),
  deadline: event.deadline,
});

const drainOrStop = (life: VmLife, event: ExitEvent, since: number): VmLife =>
  event.drain ? { phase: 'draining', exit: exitFor(life, event), since, ...event.drain } : stop(life, event);

const remove = (life: VmLife, event: EventOf<'VmCleared'>): VmLife => ({
  phase: 'deleting',
  exit: removal(life, event),
  deadline: event.deadline,
  wasOff: life.phase === 'created' || life.phase === 'stopped',
});

const withdraw = (life: VmLife, event: EventOf<'VmCleared'>): VmLife => ({ phase: 'gone', exit: removal(life, event) });

const stopped = ({ exit }: Stopping | Deleting, { deadline }: EventOf<'VmStopped'>): VmLife =>
  exit.kind === 'remove' ? { phase: 'deleting', exit, deadline, wasOff: true } : { phase: 'stopped', exit };

/** Only a VM that the gate has cleared can be gone. Any other stays as it is. */
const gone = (life: VmLife): VmLife => {
  const exit = exitOf(life);
  return exit?.kind === 'remove' ? { phase: 'gone', exit } : life;
};

const unchanged = (life: VmLife): VmLife => life;

const TRANSITIONS: { readonly [P in Phase]: { readonly [T in LifeEventType]?: Transition<P, T> } } = {
  requested: {
    VmPlaced: (_, { deadline }) => ({ phase: 'creating', deadline: deadline ?? null }),
    VmRefused: (_, { refusal }) => ({ phase: 'refused', refusal }),
    VmCleared: withdraw,
  },
  refused: { VmCleared: withdraw },
  creating: { VmCreated: to('created'), VmCreateFailed: failCreate, VmStartOrdered: start, VmCleared: remove },
  'create-failed': { VmCleared: remove },
  created: { VmCreateFailed: failCreate, VmStartOrdered: start, VmCleared: remove },
  starting: {
    VmStarted: to('running'),
    VmCreateFailed: failCreate,
    VmCrashed: to('crashed'),
    VmPowerOffOrdered: stop,
    VmCleared: remove,
  },
  running: {
    VmStarted: unchanged,
    VmCrashed: to('crashed'),
    // The host fell silent before the VM had proved healthy.
    VmCreateFailed: failCreate,
    VmPowerOffOrdered: drainOrStop,
    VmCleared: drainOrStop,
  },
  crashed: { VmStarted: to('running'), VmCreateFailed: failCreate, VmPowerOffOrdered: stop, VmCleared: remove },
  draining: {
    VmStarted: unchanged,
    VmCrashed: unchanged,
    VmDrained: ({ exit }, { deadline }) => ({ phase: 'stopping', exit, deadline }),
    VmCleared: drainOrStop,
  },
  stopping: {
    VmStopped: stopped,
    VmStranded: (step) => ({ phase: 'stranded', step }),
    VmCleared: stop,
    VmGone: gone,
    // Formats 1 and 2 did not wait for the stop of a VM that had not yet reported its start.
    VmStartOrdered: start,
  },
  stopped: { VmStartOrdered: start, VmCleared: remove },
  deleting: { VmStranded: (step) => ({ phase: 'stranded', step }), VmGone: gone },
  stranded: {
    VmStopped: ({ step }, event) => stopped(step, event),
    VmCleared: (life, event) => ({ phase: 'stranded', step: stop(life, event) }),
    VmGone: gone,
  },
  gone: { VmReleased: ({ exit }) => ({ phase: 'parked', exit }) },
  parked: { VmReleased: unchanged },
};

type AnyTransition = (life: VmLife, event: { readonly type: string }, version: number) => VmLife;

const transitionFor = ({ phase }: VmLife, type: string): AnyTransition | undefined =>
  (TRANSITIONS[phase] as Partial<Record<string, AnyTransition>>)[type];

const changesLife = new Set<string>(LIFE_EVENTS);

/**
 * Whether the event may happen to a VM in this phase. An event that changes no phase, such as a verdict, always may.
 */
export const allows = (life: VmLife, type: string): boolean =>
  !changesLife.has(type) || transitionFor(life, type) !== undefined;

export const lifeAfter = (life: VmLife, event: { readonly type: string }, version: number): VmLife =>
  transitionFor(life, event.type)?.(life, event, version) ?? life;

export function exitOf(life: VmLife): Exit | null {
  if (life.phase === 'stranded') return life.step.exit;
  return 'exit' in life ? life.exit : null;
}

const ORDERS: Readonly<Record<Exclude<Phase, 'stranded'>, 'off' | 'on' | 'gone'>> = {
  requested: 'off',
  refused: 'off',
  creating: 'off',
  'create-failed': 'off',
  created: 'off',
  starting: 'on',
  running: 'on',
  crashed: 'on',
  draining: 'on',
  stopping: 'off',
  stopped: 'off',
  deleting: 'gone',
  gone: 'gone',
  parked: 'gone',
};

/** The power state that the VM's host is ordered to bring about. */
export const orderOf = ({ life }: { readonly life: VmLife }): 'off' | 'on' | 'gone' =>
  ORDERS[life.phase === 'stranded' ? life.step.phase : life.phase];
