import type { ProblemDetails } from '@billet/routes';
import { ApiError, asApiError } from './api';

/* Sign-in through the OpenID provider. The api talks to it, and this tab keeps the secrets of the sign-in meanwhile. */

const PENDING = 'billet-sign-in';

async function call<T>(where: string, body?: object): Promise<T> {
  const post = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  try {
    const response = await fetch(where, post);
    if (!response.ok) throw new ApiError((await response.json()) as ProblemDetails);
    return (await response.json()) as T;
  } catch (error) {
    throw asApiError(error);
  }
}

/** Null if the api has no provider. */
export const findIssuer = async (): Promise<string | null> => (await call<{ issuer: string | null }>('oidc')).issuer;

export async function goToProvider(): Promise<void> {
  const { url, secrets } = await call<{ url: string; secrets: object }>('oidc/start', {});
  sessionStorage.setItem(PENDING, JSON.stringify({ secrets, hash: location.hash }));
  location.assign(url);
}

export const isBackFromProvider = (): boolean =>
  sessionStorage.getItem(PENDING) !== null && new URLSearchParams(location.search).has('state');

/** Trades the provider's code for a token, and goes back to the view that was asked for. */
export async function finishSignIn(): Promise<string> {
  const { secrets, hash } = JSON.parse(sessionStorage.getItem(PENDING) ?? '') as { secrets: object; hash: string };
  const query = location.search;
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, '', location.pathname + hash);
  return (await call<{ token: string }>('oidc/finish', { ...secrets, query })).token;
}
