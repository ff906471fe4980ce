import { counted, type LogLine, type Straggler, type TaskView } from '@billet/contracts';
import { describeStraggler, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { path, request, withQuery } from './api';
import { EVERYTHING, streamOf, type Watched, withClock } from './changes';
import { useLive } from './live';
import { FailureReport } from './parts/failure';
import { Progress } from './parts/marks';
import { Shown } from './parts/states';
import { Migrations } from './migrations';
import { Table } from './parts/table';
import { clockOf, localTime } from './words';

const LOG_LINES = 2000;

export const TaskTable = ({
  tasks,
  none,
  step,
}: {
  tasks: readonly TaskView[];
  none: string;
  step?: number;
}): VNode => (
  <Table
    label="Tasks"
    rows={tasks}
    none={none}
    step={step}
    keyOf={({ id }) => id}
    columns={[
      ['Task', ({ id, description }) => <a href={path`#/tasks/${id}`}>{escapeControls(description)}</a>],
      ['Of', ({ deployment }) => deployment ?? 'the fleet'],
      ['State', ({ state }) => <Progress is={state} />],
      ['By', ({ actor }) => escapeControls(actor)],
      ['Started', (task) => localTime(task.started_at)],
    ]}
  />
);

export function TaskList(): VNode {
  return (
    <>
      <h1>Tasks</h1>
      <section class="card">
        <Shown live={useLive<TaskView[]>('/tasks?limit=500', EVERYTHING)}>
          {(tasks) => <TaskTable tasks={tasks} none="No command has been given yet." />}
        </Shown>
      </section>
    </>
  );
}

export const Stragglers = ({ of }: { of: readonly Straggler[] }): VNode => (
  <Table
    label="What is left"
    rows={of}
    step={10}
    columns={[['What is left', (one) => <span class="lines">{escapeControls(describeStraggler(one))}</span>]]}
  />
);

function LiveStragglers({ id }: { id: string }): VNode {
  const live = useLive<Straggler[]>(path`/drains/${id}/stragglers`, withClock(EVERYTHING));
  return <Shown live={live}>{(left) => <Stragglers of={left} />}</Shown>;
}

export const LeftOfDrain = ({ task: { id, state, command } }: { task: TaskView }): VNode | null =>
  state === 'running' && ['drain', 'consolidate', 'rebalance'].includes(command) ? <LiveStragglers id={id} /> : null;

/** A task's log. It follows the end, unless its reader has scrolled up. */
function Log({ lines }: { lines: readonly LogLine[] }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(true);
  useEffect(() => {
    if (following.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  return (
    <pre
      ref={box}
      role="group"
      aria-label="Log"
      tabIndex={0}
      onScroll={({ currentTarget: pre }) =>
        (following.current = pre.scrollHeight - pre.scrollTop < pre.clientHeight + 20)
      }
    >
      {lines.length > LOG_LINES && `${counted(lines.length - LOG_LINES, 'earlier line')}: see "billet task".\n`}
      {lines
        .slice(-LOG_LINES)
        .map(({ time, text }) => `${clockOf(time)}  ${escapeControls(text)}`)
        .join('\n')}
    </pre>
  );
}

interface Logged {
  readonly task: TaskView;
  readonly log: readonly LogLine[];
  readonly version: number;
}

/** A task as it goes on. Only the new lines of its log are fetched. */
export function TaskDetail({ id, title }: { id: string; title: (task: TaskView) => VNode }): VNode {
  const known = useRef<TaskView>(null);
  const watched: Watched = (changes) => {
    const stream = known.current ? streamOf(known.current.deployment) : EVERYTHING;
    return known.current && known.current.state !== 'running' ? 'ended' : withClock(stream)(changes);
  };
  const live = useLive<Logged>(path`/tasks/${id}`, watched, async (last) => {
    const news = await request<Logged>(withQuery(path`/tasks/${id}`, { after: last?.version ?? null }));
    known.current = news.task;
    return { ...news, log: last?.log.concat(news.log) ?? news.log };
  });
  return (
    <Shown live={live}>
      {({ task, log }) => (
        <>
          {title(task)}
          <p class="facts">
            <Progress is={task.state} />
            {task.state === 'running' && <span>{counted(task.remaining, 'instance')} to go</span>}
            <span>by {escapeControls(task.actor)}</span>
            <span>started {localTime(task.started_at)}</span>
            {task.ended_at !== null && <span>ended {localTime(task.ended_at)}</span>}
            <a href={withQuery('#/events', { deployment: task.deployment, task: id })}>its events</a>
          </p>
          {task.stalled !== undefined && <p class="banner bad">{escapeControls(task.stalled)}</p>}
          {task.error !== null && <FailureReport text={task.error} failure={task.failure} sequel={task.sequel} />}
          <Migrations of={task.migrations ?? []} />
          <LeftOfDrain task={task} />
          <Log lines={log} />
        </>
      )}
    </Shown>
  );
}

export function TaskPage({ id }: { id: string }): VNode {
  const title = ({ description, deployment }: TaskView): VNode => (
    <h2>
      {deployment !== null && (
        <>
          <a href={path`#/deployments/${deployment}`}>{deployment}</a>:{' '}
        </>
      )}
      {escapeControls(description)}
    </h2>
  );
  return (
    <>
      <h1>Task {id}</h1>
      <section class="card">
        <TaskDetail id={id} title={title} />
      </section>
    </>
  );
}
