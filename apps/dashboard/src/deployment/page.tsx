import { UsageCard } from './usage';
import {
  type BudgetView,
  type DeploymentView,
  groupBy,
  type HealthSeries,
  type Placements,
  type RevisionView,
  type TaskView,
  thousands,
} from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { PauseOrResume, RollBack } from '../actions/deployment-actions';
import { path } from '../api';
import { streamOf } from '../changes';
import { useLive } from '../live';
import { choose, useChoices } from '../location';
import { State } from '../parts/marks';
import { Shown } from '../parts/states';
import { FailingSchedules } from '../storage';
import { TaskDetail, TaskTable } from '../tasks';
import { GroupCard } from './group';
import { Instances } from './instances';
import { Revisions } from './revisions';

/** Where each choice of chart starts. A rollback is shown with the rollout that it undid. */
const SPANS: Readonly<Record<string, (revisions: readonly RevisionView[]) => number>> = {
  'the latest change': (revisions) =>
    Date.parse(revisions.findLast(({ restores }) => restores === null)?.time ?? '') - 1 || 0,
  'the last hour': () => Date.now() - 3_600_000,
  'the beginning': () => 0,
};

function Groups({ name, from, until }: { name: string; from: number; until: number }): VNode {
  const budgets = useLive<BudgetView[]>(path`/budgets?deployment=${name}`, streamOf(name));
  const placements = useLive<Placements[]>(path`/deployments/${name}/placements`, streamOf(name));
  const series = useLive<HealthSeries[]>(path`/deployments/${name}/health`, streamOf(name));
  const vms = groupBy(
    placements.data?.[0]?.vms.map(([, instance, state, image]) => ({ deployment: name, instance, state, image })) ?? [],
    ({ instance }) => instance.split('/')[0],
  );
  const to = Math.max(until, ...(series.data?.map(({ points }) => points.at(-1)?.at ?? 0) ?? []));
  const all = {
    data: placements.data && series.data && budgets.data,
    error: budgets.error ?? placements.error ?? series.error,
  };
  return (
    <Shown live={all}>
      {(groups) =>
        groups.map((budget) => (
          <GroupCard
            key={budget.group}
            budget={budget}
            vms={vms.get(budget.group) ?? []}
            points={series.data?.find(({ group }) => group === budget.group)?.points ?? []}
            from={from}
            to={to}
          />
        ))
      }
    </Shown>
  );
}

function Tasks({ tasks }: { tasks: readonly TaskView[] }): VNode {
  // The oldest running task is the rollout, and not a pause that came after it.
  const shown = tasks.findLast(({ state }) => state === 'running') ?? tasks[0];
  return (
    <div class="halves">
      <TaskTable tasks={tasks} step={6} none="It has no tasks." />
      <div>
        {shown && (
          <TaskDetail
            key={shown.id}
            id={shown.id}
            title={({ description }) => <h3>{escapeControls(description)}</h3>}
          />
        )}
      </div>
    </div>
  );
}

function Deployment({ view }: { view: DeploymentView }): VNode {
  const { name, rollout, revision, running, instances, to_update: left } = view;
  const { charts } = useChoices('charts');
  const span = Object.hasOwn(SPANS, charts) ? charts : 'the latest change';
  const revisions = useLive<RevisionView[]>(path`/deployments/${name}/revisions?limit=100000`, streamOf(name));
  const tasks = useLive<TaskView[]>(path`/tasks?deployment=${name}&limit=100`, streamOf(name));
  // Charts end with the last task, so that a quiet night does not squeeze a rollout out of sight.
  const until = Math.max(
    0,
    ...(tasks.data?.map(({ ended_at: ended }) => (ended === null ? Date.now() : Date.parse(ended))) ?? []),
  );
  return (
    <>
      <div class="row">
        <p class="facts grow" role="status">
          <b>
            <State is={rollout} />
          </b>
          {view.team !== undefined && <span>team {view.team}</span>}
          <span>revision {revision}</span>
          <span aria-live="off">
            {thousands(running)} of {thousands(instances)} running
          </span>
          {left > 0 && <span aria-live="off">{thousands(left)} to update</span>}
        </p>
        <select
          aria-label="Charts start at"
          value={span}
          onChange={({ currentTarget }) => choose({ charts: currentTarget.value })}
        >
          {Object.keys(SPANS).map((one) => (
            <option key={one} value={one}>
              Charts from {one}
            </option>
          ))}
        </select>
        <PauseOrResume of={view} />
        {revision > 1 && <RollBack deployment={name} revision={null} />}
      </div>
      <FailingSchedules deployment={name} />
      <Groups name={name} from={SPANS[span]?.(revisions.data ?? []) ?? 0} until={until} />
      <section class="card">
        <h2>Tasks</h2>
        <Shown live={tasks}>{(all) => <Tasks tasks={all} />}</Shown>
      </section>
      <UsageCard deployment={name} />
      <section class="card">
        <h2>Revisions</h2>
        <Shown live={revisions}>{(all) => <Revisions deployment={name} revisions={all} />}</Shown>
      </section>
      <section class="card">
        <h2>Instances</h2>
        <Instances deployment={name} count={instances} />
      </section>
    </>
  );
}

export function DeploymentPage({ name }: { name: string }): VNode {
  return (
    <>
      <h1>{name}</h1>
      <Shown live={useLive<DeploymentView>(path`/deployments/${name}`, streamOf(name))}>
        {(view) => <Deployment view={view} />}
      </Shown>
    </>
  );
}
