import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, request } from './api';
import { ChangesContext, type Watched } from './changes';

export interface Live<T> {
  /** The last answer. It stays through an error, and while another path loads. */
  readonly data?: T;
  readonly error?: ApiError;
  /** The path that `data` is the answer to. */
  readonly of?: string;
}

const mayPass = (error?: ApiError): boolean =>
  error !== undefined && (error.problem.status === 0 || error.problem.status >= 429);

const RETRY_MS = 2000;

/** After a slow answer the page waits this many times as long, so that watching does not slow a large rollout. */
const REST = 2;

/**
 * The answer to a GET, fetched again when what it watches has changed. One request is in flight at a time, so a slow
 * server is never flooded. `load` may fetch only what its last answer to the same path lacks.
 */
export function useLive<T>(
  where: string,
  watched: Watched,
  load: (last?: T) => Promise<T> = () => request<T>(where),
): Live<T> {
  const changes = useContext(ChangesContext);
  const [live, setLive] = useState<Live<T> & { asked?: string; restUntil?: number }>({});
  const busy = useRef(false);
  const isConnected = changes.connection > 0 && !changes.lost;
  const wanted = `${where} ${watched(changes)}`;
  useEffect(() => {
    const isRetry = live.asked === wanted;
    if (busy.current || !isConnected || (isRetry && !mayPass(live.error))) return undefined;
    const ask = async (): Promise<void> => {
      busy.current = true;
      const began = Date.now();
      const news = await load(live.of === where ? live.data : undefined).then(
        (data) => ({ data, of: where, error: undefined, restUntil: Date.now() + REST * (Date.now() - began) }),
        (error: unknown) => ({ error: error as ApiError }),
      );
      busy.current = false;
      setLive((old) => ({ ...old, ...news, asked: wanted }));
    };
    const restMs = live.of === where ? (live.restUntil ?? 0) - Date.now() : 0;
    const timer = setTimeout(() => void ask(), isRetry ? RETRY_MS : restMs);
    return () => clearTimeout(timer);
  }, [wanted, isConnected, live]);
  return live;
}
