import type { AuditEntry } from '@billet/contracts';
import { describeActor, escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { EVERYTHING, withClock } from './changes';
import { useLive } from './live';
import { Shown } from './parts/states';
import { Table } from './parts/table';
import { localTime } from './words';

export const AuditPage = (): VNode => (
  <>
    <h1>Audit</h1>
    <section class="card">
      <Shown live={useLive<AuditEntry[]>('/audit?limit=500', withClock(EVERYTHING))}>
        {(entries) => (
          <Table
            label="Who did what"
            rows={entries.toReversed()}
            step={50}
            none="Nobody has done anything yet."
            columns={[
              ['Time', ({ time }) => localTime(time)],
              ['Actor', (entry) => escapeControls(describeActor(entry))],
              ['Team', ({ team }) => team],
              ['Command', ({ command }) => escapeControls(command)],
              ['Deployment', ({ deployment }) => deployment],
              ['Outcome', ({ outcome }) => outcome],
              ['Detail', ({ detail }) => escapeControls(detail)],
            ]}
          />
        )}
      </Shown>
    </section>
  </>
);
