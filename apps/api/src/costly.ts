import { LIMITS, narrows, type QueryName } from '@billet/contracts';
import type { Route } from '@billet/routes';
import pLimit from 'p-limit';
import { HttpProblem } from './problems';
import type { Call } from './requests';

const REHEARSALS = new Set<QueryName>(['plan', 'cloudConfigPlan', 'consolidation', 'rebalancing', 'explain', 'whatIf']);

const isSearchOfEvents = (action: Route['action'], input: Call['input']): boolean =>
  action.kind === 'multi-step' && (action.name === 'events' || action.name === 'latestEvents') && narrows(input);

/** Whether the request makes a service rehearse a command, or replay a stream from its beginning. */
export const isCostly = ({ action }: Route, { input }: Call): boolean =>
  action.kind === 'plan' ||
  (action.kind === 'query' && REHEARSALS.has(action.name)) ||
  typeof input.at === 'number' ||
  isSearchOfEvents(action, input);

/** Runs costly requests two at a time, so that callers cannot fill a service's memory with copies of its state. */
export class CostlyRequests {
  private readonly queue = pLimit(2);

  /**
   * Runs the work when its turn comes. Resolves to null if its caller has left, as a page does whose form has
   * changed.
   */
  inTurn<T>({ request }: Call, work: (left: AbortSignal) => Promise<T>): Promise<T | null> {
    if (this.queue.pendingCount >= LIMITS.waitingRehearsals)
      throw new HttpProblem(
        429,
        `${LIMITS.waitingRehearsals} plans and looks at the past are waiting, which is the limit.`,
        { 'retry-after': '5' },
      );
    return this.queue(async () => {
      const { socket } = request;
      if (socket.destroyed) return null;
      const leaving = new AbortController();
      const leave = (): void => leaving.abort();
      socket.once('close', leave);
      try {
        return await work(leaving.signal);
      } catch (error) {
        if (leaving.signal.aborted) return null;
        throw error;
      } finally {
        socket.off('close', leave);
      }
    });
  }
}
