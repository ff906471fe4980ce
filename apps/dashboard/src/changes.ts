import { createParser } from 'eventsource-parser';
import { createContext } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { ApiError, asApiError, send } from './api';

/*
 * Follows which streams have changed, by the event stream's brief form. Following every event would swamp a page during
 * a large rollout.
 */

/** The connection counts as lost after this long. The stream sends something every two seconds. */
const LOST_MS = 5000;
const RECONNECT_MS = 1000;
/** The page is updated no more often than this. */
const SHORTEST_GAP_MS = 500;
const CLOCK_MS = 5000;

export interface Changes {
  /** Each stream's version. */
  readonly heads: ReadonlyMap<string, number>;
  /** The number of this connection, since a restore may have come between two. 0 before the first. */
  readonly connection: number;
  readonly heardAt: number;
  /** Set while Billet does not answer. */
  readonly lost: ApiError | null;
}

const UNCONNECTED: Changes = { heads: new Map(), connection: 0, heardAt: Date.now(), lost: null };

export const ChangesContext = createContext(UNCONNECTED);

/** What an answer depends on. It is fetched again when this function returns another text. */
export type Watched = (changes: Changes) => string;

export const NOTHING: Watched = () => '';

export const EVERYTHING: Watched = ({ connection, heads }) => `${connection} ${[...heads.values()].join()}`;

/** Watches one deployment's stream, or with null the fleet's. */
export const streamOf =
  (deployment: string | null): Watched =>
  ({ connection, heads }) =>
    `${connection} ${heads.get(deployment === null ? 'fleet' : `deployment/${deployment}`) ?? 0}`;

/** Also refetches on a timer, for what changes with no event, such as what a running task waits for. */
export const withClock =
  (watched: Watched, ms = CLOCK_MS): Watched =>
  (changes) =>
    `${watched(changes)} ${Math.floor(changes.heardAt / ms)}`;

/** Refetches only on a timer, for what no event announces. */
export const every = (ms: number): Watched => withClock(({ connection }) => String(connection), ms);

const SILENCE = new ApiError({ status: 0, detail: 'Billet does not answer.' });

/** Reads one connection until it ends, which is always by an error. */
async function listen(stop: AbortSignal, onHeads: (moved: [string, number][]) => void): Promise<never> {
  const silence = new AbortController();
  const watch = (): number => window.setTimeout(() => silence.abort(), LOST_MS);
  let timer = watch();
  const parser = createParser({
    onEvent({ data }) {
      clearTimeout(timer);
      timer = watch();
      onHeads(JSON.parse(data) as [string, number][]);
    },
  });
  try {
    const { body } = await send('/events/stream?brief=true', { signal: AbortSignal.any([stop, silence.signal]) });
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write: (text) => parser.feed(text) }));
    throw SILENCE;
  } catch (error) {
    throw silence.signal.aborted ? SILENCE : asApiError(error);
  } finally {
    clearTimeout(timer);
  }
}

/** Reconnects to whichever replica answers, until it is told to stop. */
async function follow(stop: AbortSignal, from: Changes, tell: (changes: Changes) => void): Promise<void> {
  let now = from;
  let told = 0;
  let pending: number | undefined;
  const update = (next: Changes): void => {
    now = next;
    clearTimeout(pending);
    pending = window.setTimeout(
      () => {
        told = Date.now();
        if (!stop.aborted) tell(now);
      },
      Math.max(0, told + SHORTEST_GAP_MS - Date.now()),
    );
  };
  while (!stop.aborted) {
    const connection = now.connection + 1;
    const error = await listen(stop, (moved) => {
      const known = now.connection === connection ? now.heads : [];
      update({ heads: new Map([...known, ...moved]), connection, heardAt: Date.now(), lost: null });
    }).catch(asApiError);
    // A stream that has just worked may have lost only its replica, so no error is shown until the next try fails too.
    if (now.connection !== connection || Date.now() - now.heardAt >= LOST_MS) update({ ...now, lost: error });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/** A hidden tab closes its stream, since a browser allows a site only six connections. */
export function useChanges(): Changes {
  const [changes, setChanges] = useState(UNCONNECTED);
  const [hidden, setHidden] = useState(document.hidden);
  useEffect(() => {
    const note = (): void => setHidden(document.hidden);
    document.addEventListener('visibilitychange', note);
    return () => document.removeEventListener('visibilitychange', note);
  }, []);
  useEffect(() => {
    const stop = new AbortController();
    if (!hidden) void follow(stop.signal, changes, setChanges);
    return () => stop.abort();
  }, [hidden]);
  return changes;
}
