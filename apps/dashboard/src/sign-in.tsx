import type { Session } from '@billet/routes';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type ApiError, request, token } from './api';
import { findIssuer, finishSignIn, goToProvider, isBackFromProvider } from './oidc';
import { Loading } from './parts/states';

export function SignIn({ notice, onSession }: { notice?: string; onSession: (session: Session) => void }): VNode {
  const [fault, setFault] = useState(notice);
  const [resuming, setResuming] = useState(token.get() !== null || isBackFromProvider());
  const [issuer, setIssuer] = useState<string | null>(null);
  const fail = (error: unknown): void => {
    const { problem } = error as ApiError;
    if (problem.status === 401 || problem.status === 403) token.clear();
    setFault(problem.detail);
    setResuming(false);
  };
  const enter = (): void => void request<Session>('/session').then(onSession, fail);
  useEffect(() => {
    if (isBackFromProvider()) void finishSignIn().then(token.set).then(enter, fail);
    else if (resuming) enter();
    void findIssuer().then(setIssuer, () => undefined);
  }, []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = (new FormData(event.target as HTMLFormElement).get('token') as string).trim();
    // Other characters cannot go into an HTTP header.
    if (!/^[!-~]+$/.test(typed)) return setFault('That token is not valid.');
    token.set(typed);
    enter();
  };
  return (
    <main class="sign-in">
      <h1 class="brand">
        <img src="icon.svg" alt="" /> Billet
      </h1>
      {resuming ? (
        <Loading />
      ) : (
        <form class="card" onSubmit={submit}>
          <label>
            Token
            <input name="token" type="password" autocomplete="off" required autofocus />
          </label>
          <p class="quiet">
            <code>billet token</code> prints yours.
          </p>
          {fault && (
            <p class="banner bad" role="alert">
              {fault}
            </p>
          )}
          <button class="primary">Sign in</button>
          {issuer !== null && (
            <button type="button" onClick={() => void goToProvider().catch(fail)}>
              Continue with {new URL(issuer).host}
            </button>
          )}
        </form>
      )}
    </main>
  );
}
