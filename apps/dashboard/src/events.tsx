import type { DeploymentView, EventView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { path, withQuery } from './api';
import { EVERYTHING, NOTHING, streamOf } from './changes';
import { useLive } from './live';
import { choose, numberIn, useChoices, whyLink } from './location';
import { Shown } from './parts/states';
import { Table } from './parts/table';
import { TimeField } from './parts/time-field';
import { localTime } from './words';

const FIRST_LIMIT = 100;
const LARGEST_LIMIT = 6400;
const FILTERS = ['deployment', 'instance', 'host', 'task', 'since', 'until'] as const;
const TEXTS = { instance: ['Instance', 'GROUP/ID'], host: ['Host', ''], task: ['Task', ''] } as const;
const TIMES = { since: 'Since', until: 'Until' } as const;

type Filter = Record<(typeof FILTERS)[number], string>;

function Filters({ filter }: { filter: Filter }): VNode {
  const listed = useLive<DeploymentView[]>('/deployments?limit=100000', NOTHING).data?.map(({ name }) => name) ?? [];
  // A deployment that has been deleted keeps its events.
  const names = [...new Set([...listed, filter.deployment])].filter(Boolean);
  return (
    <div class="row filters">
      <label>
        Deployment
        <select
          value={filter.deployment}
          onChange={({ currentTarget }) => choose({ deployment: currentTarget.value, instance: null })}
        >
          <option value="">All, and the fleet</option>
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      {(Object.keys(TEXTS) as (keyof typeof TEXTS)[]).map((name) => (
        <label key={`${name} ${filter[name]}`}>
          {TEXTS[name][0]}
          <input
            placeholder={TEXTS[name][1]}
            defaultValue={filter[name]}
            disabled={name === 'instance' && filter.deployment === ''}
            onChange={({ currentTarget }) => choose({ [name]: currentTarget.value.trim() })}
          />
        </label>
      ))}
      {(Object.keys(TIMES) as (keyof typeof TIMES)[]).map((name) => (
        <label key={name}>
          {TIMES[name]}
          <TimeField label={TIMES[name]} at={numberIn(filter[name])} onPick={(at) => choose({ [name]: at })} />
        </label>
      ))}
    </div>
  );
}

function EventTable({ filter, limit }: { filter: Filter; limit: number }): VNode {
  const watched = filter.deployment === '' ? EVERYTHING : streamOf(filter.deployment);
  return (
    <Shown live={useLive<EventView[]>(withQuery('/events/latest', { ...filter, limit }), watched)}>
      {(events) => (
        <>
          <Table
            label="Events"
            rows={events.toReversed()}
            step={Infinity}
            keyOf={({ stream, version }) => `${stream} ${version}`}
            none="No event matches."
            columns={[
              ['Time', ({ time }) => <span class="whole">{localTime(time)}</span>],
              ['What happened', ({ text }) => <span class="lines wide">{escapeControls(text)}</span>],
              ['Stream', ({ stream }) => stream],
              ['Task', ({ task }) => task !== null && <a href={path`#/tasks/${task}`}>{task}</a>],
              ['By', ({ actor }) => escapeControls(actor)],
            ]}
          />
          {events.length === limit &&
            (limit < LARGEST_LIMIT ? (
              <button class="more" onClick={() => choose({ limit: limit * 4 })}>
                Show earlier events
              </button>
            ) : (
              <p class="quiet">Set Until for earlier events.</p>
            ))}
        </>
      )}
    </Shown>
  );
}

export function EventsPage(): VNode {
  const { limit, ...filter } = useChoices('limit', ...FILTERS);
  const { deployment, instance } = filter;
  return (
    <>
      <header class="title">
        <h1>Events{instance && ` of ${escapeControls(deployment)}/${escapeControls(instance)}`}</h1>
        {instance && <a href={whyLink(deployment, instance)}>Why it is where it is</a>}
      </header>
      <section class="card">
        <Filters filter={filter} />
        <EventTable
          key={JSON.stringify(filter)}
          filter={filter}
          limit={Math.min(numberIn(limit) ?? FIRST_LIMIT, LARGEST_LIMIT)}
        />
      </section>
    </>
  );
}
