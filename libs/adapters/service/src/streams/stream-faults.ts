import { counted, type Finding, messageOf } from '@billet/contracts';
import { BrokenStream, describeStream, StoreFull } from '@billet/event-store';

export interface StreamFault {
  readonly stream: string;
  /** `load`: there is no state to answer from. `decide`: the stored state can still be read. */
  readonly during: 'load' | 'decide';
  readonly error: unknown;
  readonly retryAt: number;
}

const FIRST_PAUSE_MS = 500;
/** A store comes back by itself, so it is tried more often than a stream that is broken. */
const LONGEST_PAUSE_MS = { store: 4000, stream: 15_000 };
/** A fault that comes back within this time counts as the same one, even if a decision has worked in between. */
const RELAPSE_MS = 30_000;
const MOST_NAMED = 20;

/** Spaces out a stream's retries, since each costs a replay. */
export class FaultBackoff {
  current: StreamFault | null = null;
  private pauseMs = 0;
  private lastAt = 0;

  record(fault: Omit<StreamFault, 'retryAt'>, now: number): void {
    const longest = LONGEST_PAUSE_MS[fault.error instanceof BrokenStream ? 'stream' : 'store'];
    this.pauseMs = now - this.lastAt > RELAPSE_MS ? FIRST_PAUSE_MS : Math.min(this.pauseMs * 2, longest);
    this.lastAt = now;
    this.current = { ...fault, retryAt: now + this.pauseMs };
  }

  /** The fault whose pause has not ended yet. */
  pausedBy(now: number): StreamFault | null {
    return this.current && now < this.current.retryAt ? this.current : null;
  }

  clear(): void {
    this.current = null;
  }
}

/**
 * Words for what the work in progress waits for. The work resumes by itself, so nobody is told to run a command again.
 */
export const causeOf = ({ error }: StreamFault): string =>
  error instanceof StoreFull ? `${error.fact} Work goes on once it has room.` : messageOf(error).slice(0, 500);

/** The streams' faults, as findings for `billet doctor`. */
export function examineFaults(owners: Iterable<{ readonly fault: StreamFault | null }>): Finding[] {
  const faults = [...owners].flatMap(({ fault }) => fault ?? []);
  const findings = faults.slice(0, MOST_NAMED).map((fault): Finding => {
    const { stream, during, error } = fault;
    if (error instanceof BrokenStream)
      return { check: during === 'load' ? 'store' : 'services', level: 'fail', text: error.message };
    const text = `${describeStream(stream)} waits for the store: ${causeOf(fault)}`;
    return { check: 'store', level: 'fail', text };
  });
  const more = faults.length - findings.length;
  return more > 0
    ? [...findings, { check: 'store', level: 'fail', text: `and faults in ${counted(more, 'more stream')}` }]
    : findings;
}
