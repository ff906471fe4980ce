import { type Choice, type DeploymentView, type Explanation, isShortage, type TaskView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { path } from './api';
import { EVERYTHING, streamOf } from './changes';
import { useLive } from './live';
import { choose, useChoices } from './location';
import { FailureReport } from './parts/failure';
import { FunnelChart } from './parts/funnel';
import { Empty, Shown } from './parts/states';
import { Table } from './parts/table';
import { localTime, size } from './words';

const REFUSALS = new Set(['unplaced', 'hosts-failed', 'floor', 'not-drained']);
const RECENT = 5;

const Chosen = ({ choice: { at, hosts, funnel, algorithm, ranking, decided_by: why } }: { choice: Choice }): VNode => (
  <>
    <p>
      It is on <b>{ranking[0]?.host}</b> because {why}. That was decided at {localTime(at)}.
    </p>
    <FunnelChart hosts={hosts} funnel={funnel} />
    <h3>The best that passed, by affinity priority and then by {algorithm}</h3>
    <Table
      label="Ranking"
      rows={ranking}
      columns={[
        ['Host', ({ host }) => (host === ranking[0]?.host ? <b>{host} (chosen)</b> : host)],
        ['Priority', ({ priority }) => priority],
        ['Of the same group', (one) => one.same_group],
        ['Free RAM', (one) => size(one.free_ram)],
        ['Lately failed creates', (one) => (one.failing_creates ? 'yes' : 'no')],
      ]}
    />
  </>
);

function Explained({ subject: [deployment = '', group = '', instance = '0'] }: { subject: readonly string[] }): VNode {
  const live = useLive<Explanation[]>(
    path`/deployments/${deployment}/groups/${group}/explanations?instance=${instance}`,
    streamOf(deployment),
  );
  return (
    <Shown live={live}>
      {(all) =>
        all.map(({ instance: name, text, choice, failure }) => (
          <>
            <h2>
              {deployment}/{name}
            </h2>
            {failure && <FailureReport text={text} failure={failure} />}
            {choice && <Chosen choice={choice} />}
            {!failure && !choice && <p class="lines">{escapeControls(text)}</p>}
          </>
        ))
      }
    </Shown>
  );
}

function Picker({
  deployments,
  subject,
}: {
  deployments: readonly DeploymentView[];
  subject: readonly string[];
}): VNode {
  const draft = useChoices('deployment', 'group', 'index');
  const [name, group, instance] = [
    draft.deployment || subject[0],
    draft.group || subject[1],
    draft.index || (subject[2] ?? '0'),
  ];
  const chosen = deployments.find((one) => one.name === name) ?? deployments[0];
  if (!chosen) return <Empty>Nothing is deployed, so there is no placement to explain.</Empty>;
  const chosenGroup = chosen.groups.find((one) => one === group) ?? chosen.groups[0] ?? '';
  const submit = (event: Event): void => {
    event.preventDefault();
    location.hash = path`#/why/${chosen.name}/${chosenGroup}/${instance}`;
  };
  return (
    <form class="row" onSubmit={submit}>
      <label>
        Deployment
        <select value={chosen.name} onChange={({ currentTarget }) => choose({ deployment: currentTarget.value })}>
          {deployments.map((one) => (
            <option key={one.name}>{one.name}</option>
          ))}
        </select>
      </label>
      <label>
        Group
        <select value={chosenGroup} onChange={({ currentTarget }) => choose({ group: currentTarget.value })}>
          {chosen.groups.map((one) => (
            <option key={one}>{one}</option>
          ))}
        </select>
      </label>
      <label>
        Index or id
        <input
          key={subject.join('/')}
          required
          defaultValue={instance}
          onInput={({ currentTarget }) => choose({ index: currentTarget.value.trim() })}
        />
      </label>
      <button class="primary">Explain</button>
    </form>
  );
}

function Refusals({ tasks }: { tasks: readonly TaskView[] }): VNode {
  const refused = tasks
    .filter(({ failure }) => isShortage(failure) || REFUSALS.has(failure?.code ?? ''))
    .slice(0, RECENT);
  if (refused.length === 0)
    return <Empty>None of the latest tasks was refused for want of room, or by a quota or a budget.</Empty>;
  return (
    <>
      {refused.map(({ id, deployment, description, error, failure, sequel, started_at: started }) => (
        <article key={id}>
          <h3>
            <a href={path`#/tasks/${id}`}>
              {deployment ?? 'The fleet'}: {escapeControls(description)}
            </a>{' '}
            <span class="quiet">{localTime(started)}</span>
          </h3>
          <FailureReport text={error ?? ''} failure={failure} sequel={sequel} />
        </article>
      ))}
    </>
  );
}

export function WhyPage({ subject }: { subject: readonly string[] }): VNode {
  const deployments = useLive<DeploymentView[]>('/deployments?limit=100000', EVERYTHING);
  const tasks = useLive<TaskView[]>('/tasks?limit=200', EVERYTHING);
  return (
    <>
      <h1>Why</h1>
      <section class="card" aria-label="Why an instance is where it is">
        <Shown live={deployments}>{(all) => <Picker deployments={all} subject={subject} />}</Shown>
        {subject.length > 1 && <Explained key={subject.join('/')} subject={subject} />}
      </section>
      <section class="card">
        <h2>Recent refusals</h2>
        <Shown live={tasks}>{(all) => <Refusals tasks={all} />}</Shown>
      </section>
    </>
  );
}
