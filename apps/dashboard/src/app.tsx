import { CapacityPage } from './capacity/page';
import type { TaskView } from '@billet/contracts';
import type { Session } from '@billet/routes';
import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { Outcome } from './actions/outcome';
import { token } from './api';
import { ChangesContext, useChanges } from './changes';
import { DeploymentList } from './deployment/list';
import { DeploymentPage } from './deployment/page';
import { EventsPage } from './events';
import { FleetPage } from './fleet/page';
import { useLocation } from './location';
import { Empty } from './parts/states';
import { ThemeChoice } from './parts/theme';
import { SearchBox, SearchPage } from './search';
import { AuditPage } from './audit';
import { SessionContext } from './session';
import { SignIn } from './sign-in';
import { StoragePage } from './storage';
import { TaskList, TaskPage } from './tasks';
import { WhyPage } from './why';
import { clockOf } from './words';

const VIEWS = {
  fleet: 'Fleet',
  deployments: 'Deployments',
  storage: 'Storage',
  capacity: 'Capacity',
  why: 'Why',
  tasks: 'Tasks',
  events: 'Events',
  audit: 'Audit',
};

/** The route that each view cannot do without, where not everyone may use it. */
const NEEDS: Partial<Record<string, string>> = { fleet: 'GET /fleet' };

function viewOf(view: string, rest: readonly string[]): VNode {
  const [name] = rest;
  if (view === 'fleet') return <FleetPage />;
  if (view === 'deployments') return name ? <DeploymentPage key={name} name={name} /> : <DeploymentList />;
  if (view === 'storage') return <StoragePage />;
  if (view === 'capacity') return <CapacityPage />;
  if (view === 'why') return <WhyPage subject={rest} />;
  if (view === 'events') return <EventsPage />;
  if (view === 'audit') return <AuditPage />;
  if (view === 'search') return <SearchPage />;
  if (view === 'tasks') return name ? <TaskPage key={name} id={name} /> : <TaskList />;
  return (
    <>
      <h1>Not found</h1>
      <Empty>There is no such page.</Empty>
    </>
  );
}

function Shell({ session, signOut }: { session: Session; signOut: (why?: string) => void }): VNode {
  const views = Object.entries(VIEWS).filter(([key]) => session.may.includes(NEEDS[key] ?? 'GET /session'));
  const [view = views[0]?.[0] ?? '', ...rest] = useLocation();
  const changes = useChanges();
  const { lost, heardAt } = changes;
  const [started, setStarted] = useState<readonly TaskView[]>([]);
  const unfinished = (all: readonly TaskView[]): TaskView[] => all.filter(({ state }) => state !== 'done');
  const announce = (task: TaskView): void => setStarted((all) => [...unfinished(all), task]);
  const main = useRef<HTMLElement>(null);
  const context = useMemo(
    () => ({ mayChange: session.role === 'operator' && !lost, may: session.may, announce }),
    [session, !lost],
  );
  const content = viewOf(view, rest);
  const page = `${view}/${rest[0] ?? ''}`;
  useEffect(() => {
    if (lost?.problem.status === 401) signOut('That token is no longer valid.');
  }, [lost]);
  useEffect(() => {
    document.title = [rest[0], Reflect.get(VIEWS, view), 'Billet'].filter(Boolean).join(' · ');
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    setStarted(unfinished);
  }, [page]);
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="icon.svg" alt="" /> Billet
        </span>
        <nav aria-label="Views">
          {views.map(([key, label]) => (
            <a key={key} href={`#/${key}`} aria-current={key === view ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <SearchBox />
        <span class="quiet">
          {session.name === session.role
            ? session.name
            : `${session.name} (${session.role}${session.team === null ? '' : `, ${session.team}`})`}
        </span>
        <ThemeChoice />
        <button onClick={() => signOut()}>Sign out</button>
      </header>
      <main ref={main} tabIndex={-1}>
        {lost && (
          <p class="banner bad" role="alert">
            <b>Disconnected.</b> {lost.message} This page shows what was true at {clockOf(heardAt)}, and keeps trying.
          </p>
        )}
        <ChangesContext.Provider value={changes}>
          <SessionContext.Provider value={context}>
            <div role="status">
              {started.map((task) => (
                <Outcome
                  key={task.id}
                  task={task}
                  onEnd={(ended) => setStarted((all) => all.map((one) => (one.id === task.id ? ended : one)))}
                  onDismiss={() => setStarted((all) => all.filter(({ id }) => id !== task.id))}
                />
              ))}
            </div>
            {content}
          </SessionContext.Provider>
        </ChangesContext.Provider>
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
