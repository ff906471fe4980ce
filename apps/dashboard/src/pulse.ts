import { createContext } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type ApiError, request } from './api';

const BEAT_MS = 1000;
const LOST_MS = 5000;
/** Some of what is shown, such as what a drain waits for, changes with no event. */
const REFRESH_MS = 10_000;

export interface Pulse {
  /** Changes when there may be something new to show. */
  readonly beat: string;
  /** Set while Billet does not answer. */
  readonly lost: { readonly since: number; readonly error: ApiError } | null;
}

export const BeatContext = createContext('');

/** Asks only how long each stream is. Following every event would swamp a page during a large rollout. */
export function usePulse(): Pulse {
  const [pulse, setPulse] = useState<Pulse>({ beat: '', lost: null });
  useEffect(() => {
    const gone = new AbortController();
    let heardAt = Date.now();
    const listen = async (): Promise<void> => {
      try {
        const heads = await request<[string, number][]>('/streams', { signal: gone.signal, patienceMs: LOST_MS });
        heardAt = Date.now();
        const beat = `${heads.join()} ${Math.floor(heardAt / REFRESH_MS)}`;
        setPulse((old) => (old.beat === beat && !old.lost ? old : { beat, lost: null }));
      } catch (error) {
        setPulse({ beat: 'lost', lost: { since: heardAt, error: error as ApiError } });
      }
      if (!gone.signal.aborted) setTimeout(() => void listen(), BEAT_MS);
    };
    void listen();
    return () => gone.abort();
  }, []);
  return pulse;
}
