import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, request } from './api';
import { BeatContext } from './pulse';

export interface Live<T> {
  /** The last answer. It stays through an error, and while another path loads. */
  readonly data?: T;
  readonly error?: ApiError;
  /** What `data` is the answer to. */
  readonly of?: string;
}

const mayPass = (error?: ApiError): boolean => error !== undefined && ![403, 404].includes(error.problem.status);

/** After an answer that took long, it waits this many times as long. Watching then does not slow a large rollout. */
const REST = 2;

/** The answer to a GET, kept current. One request is in flight at a time, so a slow server is never flooded. */
export function useLive<T>(where: string, changes = true): Live<T> {
  const beat = useContext(BeatContext);
  const [live, setLive] = useState<Live<T> & { asked?: string; restUntil?: number }>({});
  const busy = useRef(false);
  const wanted = changes || mayPass(live.error) ? `${where} ${beat}` : where;
  useEffect(() => {
    if (busy.current || live.asked === wanted || beat === 'lost') return undefined;
    const ask = async (): Promise<void> => {
      busy.current = true;
      const began = Date.now();
      const news = await request<T>(where).then(
        (data) => ({ data, of: where, error: undefined, restUntil: Date.now() + REST * (Date.now() - began) }),
        (error: unknown) => ({ error: error as ApiError }),
      );
      busy.current = false;
      setLive((old) => ({ ...old, ...news, asked: wanted }));
    };
    const timer = setTimeout(() => void ask(), live.of === where ? (live.restUntil ?? 0) - Date.now() : 0);
    return () => clearTimeout(timer);
  }, [wanted, live]);
  return live;
}
