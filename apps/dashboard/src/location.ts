import { useEffect, useState } from 'preact/hooks';

function segments(): string[] {
  try {
    return location.hash.split('/').slice(1).filter(Boolean).map(decodeURIComponent);
  } catch {
    return ['unknown'];
  }
}

/** The parts of the address after `#/`. Every view has an address that can be passed on. */
export function useLocation(): string[] {
  const [parts, setParts] = useState(segments);
  useEffect(() => {
    const follow = (): void => setParts(segments());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return parts;
}
