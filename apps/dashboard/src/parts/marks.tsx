import type { VNode } from 'preact';

/** A colour, and a sign that says the same. */
export interface Mark {
  readonly tone: string;
  readonly sign: string;
}

const good = { tone: 'good', sign: '✓' };
const busy = { tone: 'busy', sign: '↑' };
const bad = { tone: 'bad', sign: '✕' };
const held = { tone: 'idle', sign: '–' };
const warn = { tone: 'warn', sign: '!' };

const MARKS = new Map<string, Mark>(
  Object.entries({
    ...{ running: good, starting: busy, pending: { tone: 'busy', sign: '·' }, stopping: { tone: 'idle', sign: '↓' } },
    ...{ failing: warn, failed: bad, unknown: { tone: 'warn', sign: '?' }, stopped: held },
    ...{ done: good, succeeded: good, complete: good, 'in progress': busy, rolling: busy },
    ...{ 'rolling-back': { tone: 'warn', sign: '↓' }, paused: held, halted: bad, rejected: bad },
  }),
);

export const markOfState = (state: string): Mark => MARKS.get(state) ?? held;

const HUES = 8;
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';

/** The mark of the nth name. Letters tell apart names that share a colour. Past Z, the rest share one mark. */
export const markOfRank = (rank: number): Mark =>
  rank < LETTERS.length ? { tone: `hue${rank % HUES}`, sign: LETTERS.charAt(rank) } : { tone: 'idle', sign: '*' };

export const Cell = ({ mark: { tone, sign } }: { mark: Mark }): VNode => (
  <i class={`cell ${tone}`} data-sign={sign} aria-hidden="true" />
);

export const State = ({ is }: { is: string }): VNode => (
  <span class="state">
    <Cell mark={markOfState(is)} /> {is.replace('-', ' ')}
  </span>
);

/** A task's state. "running" is reworded, since for an instance that word means that all is well. */
export const Progress = ({ is }: { is: string }): VNode => <State is={is === 'running' ? 'in progress' : is} />;
