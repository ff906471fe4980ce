import type { RevisionView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { RollBack } from '../actions/deployment-actions';
import { path } from '../api';
import { NOTHING } from '../changes';
import { useLive } from '../live';
import { choose, numberIn, useChoices } from '../location';
import { Progress } from '../parts/marks';
import { Empty, Shown } from '../parts/states';
import { Table } from '../parts/table';
import { Diff } from '../parts/text';
import { localTime } from '../words';

function Changes({ deployment, from, to }: { deployment: string; from: number; to: number }): VNode {
  const live = useLive<string[]>(path`/deployments/${deployment}/revisions/${to}/diff?from=${from}`, NOTHING);
  return (
    <Shown live={live}>
      {(lines) => (lines.length > 0 ? <Diff lines={lines} /> : <Empty>They are the same.</Empty>)}
    </Shown>
  );
}

export function Revisions({
  deployment,
  revisions,
}: {
  deployment: string;
  revisions: readonly RevisionView[];
}): VNode {
  const chosen = useChoices('from', 'to');
  const newest = revisions.at(-1)?.revision ?? 0;
  const open = numberIn(chosen.to) ?? newest;
  const from = numberIn(chosen.from) ?? open - 1;
  const options = revisions.toReversed().map(({ revision }) => <option key={revision}>{revision}</option>);
  return (
    <div class="halves wide">
      <Table
        label="Revisions"
        rows={revisions.toReversed()}
        step={6}
        keyOf={({ revision }) => revision}
        columns={[
          [
            'Revision',
            ({ revision }) => (
              <button
                aria-pressed={revision === open}
                aria-label={`Changes in revision ${revision}`}
                onClick={() => choose({ from: null, to: revision })}
              >
                {revision}
              </button>
            ),
          ],
          [
            'What',
            ({ task, description, restores }) => {
              const what = restores === null ? escapeControls(description) : `back to revision ${restores}`;
              return task === null ? what : <a href={path`#/tasks/${task}`}>{what}</a>;
            },
          ],
          // An automatic rollback belongs to the task that failed, and has not failed itself.
          [
            'State',
            ({ state, restores }) =>
              restores !== null && state === 'failed' ? 'after a failure' : <Progress is={state} />,
          ],
          ['Images', ({ images }) => images.join(', ')],
          ['When', ({ time, actor }) => `${localTime(time)}, by ${escapeControls(actor)}`],
          [
            'Action',
            ({ restorable, revision, state }) =>
              restorable &&
              state === 'succeeded' &&
              revision !== newest && <RollBack deployment={deployment} revision={revision} />,
          ],
        ]}
      />
      <div>
        <div class="row">
          <label>
            Changes from
            <select value={from} onChange={({ currentTarget }) => choose({ from: currentTarget.value, to: open })}>
              {options}
              <option value={0}>nothing</option>
            </select>
          </label>
          <label>
            to revision
            <select value={open} onChange={({ currentTarget }) => choose({ from, to: currentTarget.value })}>
              {options}
            </select>
          </label>
        </div>
        <Changes key={`${from} ${open}`} deployment={deployment} from={from} to={open} />
      </div>
    </div>
  );
}
