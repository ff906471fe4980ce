import { counted, type LogLine, type Straggler, type TaskView } from '@billet/contracts';
import { describeStraggler, inert } from '@billet/narration';
import type { VNode } from 'preact';
import { useContext, useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { path } from './api';
import { useLive } from './live';
import { FailureReport } from './parts/failure';
import { Progress } from './parts/marks';
import { Shown } from './parts/states';
import { Table } from './parts/table';
import { BeatContext } from './pulse';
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
      ['Task', ({ id, description }) => <a href={path`#/tasks/${id}`}>{inert(description)}</a>],
      ['Of', ({ deployment }) => deployment ?? 'the fleet'],
      ['State', ({ state }) => <Progress is={state} />],
      ['By', ({ actor }) => inert(actor)],
      ['Started', (task) => localTime(task.started_at)],
    ]}
  />
);

export function TaskList(): VNode {
  return (
    <>
      <h1>Tasks</h1>
      <section class="card">
        <Shown live={useLive<TaskView[]>('/tasks?limit=500')}>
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
    columns={[['What is left', (one) => <span class="lines">{inert(describeStraggler(one))}</span>]]}
  />
);

function LeftOfDrain({ id }: { id: string }): VNode {
  return (
    <Shown live={useLive<Straggler[]>(path`/drains/${id}/stragglers`)}>{(left) => <Stragglers of={left} />}</Shown>
  );
}

/** It follows the end, unless its reader has scrolled up. */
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
        .map(({ time, text }) => `${clockOf(time)}  ${inert(text)}`)
        .join('\n')}
    </pre>
  );
}

/** A task as it goes on. Only the new lines of its log are fetched. */
export function TaskDetail({ id, title }: { id: string; title: (task: TaskView) => VNode }): VNode {
  const [{ after, lines }, setLog] = useState({ after: 0, lines: [] as LogLine[] });
  const rest = path`/tasks/${id}?after=${after}`;
  // Once a beat, and not once an answer: in a busy task every answer has new lines.
  const where = useMemo(() => rest, [useContext(BeatContext)]);
  const live = useLive<{ task: TaskView; log: LogLine[]; version: number }>(where);
  const { data } = live;
  useEffect(() => {
    if (data?.log.length && live.of === rest) setLog({ after: data.version, lines: lines.concat(data.log) });
  }, [data]);
  return (
    <Shown live={live}>
      {({ task }) => (
        <>
          {title(task)}
          <p class="facts">
            <Progress is={task.state} />
            {task.state === 'running' && <span>{counted(task.remaining, 'instance')} to go</span>}
            <span>by {inert(task.actor)}</span>
            <span>started {localTime(task.started_at)}</span>
            {task.ended_at !== null && <span>ended {localTime(task.ended_at)}</span>}
          </p>
          {task.stalled !== undefined && <p class="banner bad">{inert(task.stalled)}</p>}
          {task.error !== null && <FailureReport text={task.error} failure={task.failure} sequel={task.sequel} />}
          {task.state === 'running' && ['drain', 'consolidate'].includes(task.command) && <LeftOfDrain id={id} />}
          <Log lines={lines} />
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
      {inert(description)}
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
