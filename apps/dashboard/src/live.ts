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

/** The answer to a GET, kept current. One request is in flight at a time, so a slow server is never flooded. */
export function useLive<T>(where: string, changes = true): Live<T> {
  const beat = useContext(BeatContext);
  const [live, setLive] = useState<Live<T> & { asked?: string }>({});
  const busy = useRef(false);
  const wanted = changes || mayPass(live.error) ? `${where} ${beat}` : where;
  useEffect(() => {
    if (busy.current || live.asked === wanted || beat === 'lost') return;
    busy.current = true;
    void request<T>(where)
      .then(
        (data) => ({ data, of: where, error: undefined }),
        (error: unknown) => ({ error: error as ApiError }),
      )
      .then((news) => {
        busy.current = false;
        setLive((old) => ({ ...old, ...news, asked: wanted }));
      });
  });
  return live;
}
