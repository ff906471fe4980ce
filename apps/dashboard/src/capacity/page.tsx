import type { Recommendation } from '@billet/contracts';
import { describeAmount, describeHistory, describeVerdict, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { Resize } from '../actions/deployment-actions';
import { EVERYTHING, withClock } from '../changes';
import { useLive } from '../live';
import { choose, numberIn, useChoices } from '../location';
import { Shown } from '../parts/states';
import { Table } from '../parts/table';
import { SessionContext } from '../session';
import { Totals } from './totals';
import { WhatIf } from './what-if';

const HOUR_MS = 3_600_000;
const HISTORIES = { 'any history': 0, 'an hour': HOUR_MS, 'a day': 24 * HOUR_MS, 'a week': 168 * HOUR_MS };
const ORDER: readonly Recommendation['verdict'][] = ['no-type-fits', 'change', 'too-little-history', 'keep'];

function Recommendations(): VNode {
  const least = numberIn(useChoices('history').history) ?? HISTORIES['a day'];
  const live = useLive<Recommendation[]>(
    `/recommendations?minHistoryMs=${least}&limit=100000`,
    withClock(EVERYTHING, 30_000),
  );
  return (
    <section class="card">
      <header>
        <h2>Recommendations</h2>
        <select
          aria-label="Least history"
          value={least}
          onChange={({ currentTarget }) => choose({ history: currentTarget.value })}
        >
          {Object.entries(HISTORIES).map(([words, time]) => (
            <option key={time} value={time}>
              From {words}
            </option>
          ))}
        </select>
      </header>
      <Shown live={live}>
        {(all) => (
          <Table
            label="Recommendations"
            rows={all.toSorted(
              (a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict) || b.frees.ram - a.frees.ram,
            )}
            keyOf={({ deployment, group }) => `${deployment}/${group}`}
            none="There are no groups."
            columns={[
              ['Group', ({ deployment, group }) => `${deployment}/${group}`],
              ['VM type', (one) => escapeControls(one.vm_type ?? '')],
              ['Recommended', (one) => escapeControls(describeVerdict(one))],
              ['Each VM needs', ({ needs }) => needs && describeAmount(needs)],
              ['Frees', ({ verdict, frees }) => verdict === 'change' && describeAmount(frees)],
              ['History', (one) => describeHistory(one.history_ms)],
              ['Action', (one) => one.verdict === 'change' && <Resize of={one} />],
            ]}
          />
        )}
      </Shown>
    </section>
  );
}

export function CapacityPage(): VNode {
  const seesHosts = useContext(SessionContext).may.includes('GET /what-if');
  return (
    <>
      <h1>Capacity</h1>
      <Totals seesHosts={seesHosts} />
      {seesHosts && <WhatIf />}
      <Recommendations />
    </>
  );
}
