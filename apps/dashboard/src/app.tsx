import type { TaskView } from '@billet/contracts';
import type { Session } from '@billet/routes';
import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { path, token } from './api';
import { DeploymentList } from './deployment/list';
import { DeploymentPage } from './deployment/page';
import { FleetPage } from './fleet/page';
import { useLocation } from './location';
import { Empty } from './parts/states';
import { ThemeChoice } from './parts/theme';
import { BeatContext, usePulse } from './pulse';
import { SessionContext } from './session';
import { SignIn } from './sign-in';
import { TaskList, TaskPage } from './tasks';
import { WhyPage } from './why';
import { clockOf } from './words';

const VIEWS = { fleet: 'Fleet', deployments: 'Deployments', why: 'Why', tasks: 'Tasks' };

function viewOf(view: string, rest: readonly string[]): VNode {
  const [name] = rest;
  if (view === 'fleet') return <FleetPage />;
  if (view === 'deployments') return name ? <DeploymentPage key={name} name={name} /> : <DeploymentList />;
  if (view === 'why') return <WhyPage subject={rest} />;
  if (view === 'tasks') return name ? <TaskPage key={name} id={name} /> : <TaskList />;
  return (
    <>
      <h1>Not found</h1>
      <Empty>There is no such page.</Empty>
    </>
  );
}

function Shell({ session, signOut }: { session: Session; signOut: (why?: string) => void }): VNode {
  const [view = 'fleet', ...rest] = useLocation();
  const { beat, lost } = usePulse();
  const [started, announce] = useState<TaskView | null>(null);
  const main = useRef<HTMLElement>(null);
  const context = useMemo(() => ({ mayChange: session.role === 'operator' && !lost, announce }), [session, !lost]);
  const page = `${view}/${rest[0] ?? ''}`;
  useEffect(() => {
    if (lost?.error.problem.status === 401) signOut('That token is no longer valid.');
  }, [lost]);
  useEffect(() => {
    document.title = [rest[0], Reflect.get(VIEWS, view), 'Billet'].filter(Boolean).join(' · ');
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    announce(null);
  }, [page]);
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="icon.svg" alt="" /> Billet
        </span>
        <nav aria-label="Views">
          {Object.entries(VIEWS).map(([key, label]) => (
            <a key={key} href={`#/${key}`} aria-current={key === view ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <span class="quiet">{session.name === session.role ? session.name : `${session.name} (${session.role})`}</span>
        <ThemeChoice />
        <button onClick={() => signOut()}>Sign out</button>
      </header>
      <main ref={main} tabIndex={-1}>
        {lost && (
          <p class="banner bad" role="alert">
            <b>Disconnected.</b> {lost.error.message} This page shows what was true at {clockOf(lost.since)}, and keeps
            trying.
          </p>
        )}
        <div role="status">
          {started && (
            <p class="banner">
              Accepted: <a href={path`#/tasks/${started.id}`}>{started.description}</a>
            </p>
          )}
        </div>
        <BeatContext.Provider value={beat}>
          <SessionContext.Provider value={context}>{viewOf(view, rest)}</SessionContext.Provider>
        </BeatContext.Provider>
      </main>
    </>
  );
}

export function App(): VNode {
  const [{ session, notice }, setState] = useState<{ session?: Session; notice?: string }>({});
  const signOut = (why?: string): void => {
    token.clear();
    setState({ notice: why });
  };
  return session ? (
    <Shell session={session} signOut={signOut} />
  ) : (
    <SignIn notice={notice} onSession={(now) => setState({ session: now })} />
  );
}
