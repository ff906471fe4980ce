import type { RevisionView } from '@billet/contracts';
import { inert } from '@billet/narration';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { RollBack } from '../actions/deployment-actions';
import { path } from '../api';
import { useLive } from '../live';
import { Progress } from '../parts/marks';
import { Empty, Shown } from '../parts/states';
import { Table } from '../parts/table';
import { Diff } from '../parts/text';
import { localTime } from '../words';

function Changes({ deployment, revision }: { deployment: string; revision: number }): VNode {
  const live = useLive<string[]>(path`/deployments/${deployment}/revisions/${revision}/diff`, false);
  return (
    <Shown live={live}>
      {(lines) => (lines.length > 0 ? <Diff lines={lines} /> : <Empty>It did not change the manifest.</Empty>)}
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
  const [picked, pick] = useState<number>();
  const newest = revisions.at(-1)?.revision ?? 0;
  const open = picked ?? newest;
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
                onClick={() => pick(revision)}
              >
                {revision}
              </button>
            ),
          ],
          [
            'What',
            ({ task, description, restores }) => {
              const what = restores === null ? inert(description) : `back to revision ${restores}`;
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
          ['When', ({ time, actor }) => `${localTime(time)}, by ${inert(actor)}`],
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
        <h3>Changes in revision {open}</h3>
        <Changes key={open} deployment={deployment} revision={open} />
      </div>
    </div>
  );
}
