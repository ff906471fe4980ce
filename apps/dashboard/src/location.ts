import { useEffect, useState } from 'preact/hooks';
import { path, withQuery } from './api';

/* Whatever has been chosen is in the address, as in #/fleet?find=db&host=h1, so it can be reloaded and passed on. */

function useAddress(): URL {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return address();
}

const address = (): URL => new URL(`http://page/${location.hash.replace(/^#\/*/, '')}`);

/** The parts of the address between `#/` and `?`. */
export function useLocation(): string[] {
  const { pathname } = useAddress();
  try {
    return pathname.split('/').filter(Boolean).map(decodeURIComponent);
  } catch {
    return ['unknown'];
  }
}

/** Each choice, or '' where none has been made. */
export function useChoices<Name extends string>(...names: Name[]): Record<Name, string> {
  const { searchParams } = useAddress();
  return Object.fromEntries(names.map((name) => [name, searchParams.get(name) ?? ''])) as Record<Name, string>;
}

/**
 * Puts choices into the address, or removes those that are null. It adds no step to the history, so Back leaves the
 * view.
 */
export function choose(choices: Readonly<Record<string, string | number | null>>): void {
  const { pathname, searchParams } = address();
  history.replaceState(null, '', withQuery(`#${pathname}`, { ...Object.fromEntries(searchParams), ...choices }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** Null unless the choice is a whole number. */
export const numberIn = (choice: string): number | null => (/^\d{1,15}$/.test(choice) ? Number(choice) : null);

/** `instance` is GROUP/INDEX. */
export const instanceLink = (deployment: string, instance: string): string =>
  withQuery('#/events', { deployment, instance });

export function whyLink(deployment: string, instance: string): string {
  const [group = '', index = ''] = instance.split('/');
  return path`#/why/${deployment}/${group}/${index}`;
}
