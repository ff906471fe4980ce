import { type DeploymentView, thousands } from '@billet/contracts';
import type { VNode } from 'preact';
import { path } from '../api';
import { EVERYTHING } from '../changes';
import { useLive } from '../live';
import { State } from '../parts/marks';
import { Shown } from '../parts/states';
import { Table } from '../parts/table';

export function DeploymentList(): VNode {
  return (
    <>
      <h1>Deployments</h1>
      <section class="card">
        <Shown live={useLive<DeploymentView[]>('/deployments?limit=100000', EVERYTHING)}>
          {(all) => (
            <Table
              label="Deployments"
              rows={all}
              step={100}
              keyOf={({ name }) => name}
              none={
                <>
                  Nothing is deployed. <code>billet deploy FILE</code> makes a deployment.
                </>
              }
              columns={[
                ['Name', ({ name }) => <a href={path`#/deployments/${name}`}>{name}</a>],
                ...(all.some(({ team }) => team) ? [['Team', ({ team }: DeploymentView) => team] as const] : []),
                ['Rollout', ({ rollout, unreadable }) => <State is={unreadable ? 'unknown' : rollout} />],
                [
                  'Running',
                  ({ running, instances, unreadable }) =>
                    unreadable ?? `${thousands(running)} of ${thousands(instances)}`,
                ],
                ['To update', ({ to_update: left, unreadable }) => (unreadable ? '' : thousands(left))],
                ['Revision', ({ revision, unreadable }) => (unreadable ? '' : revision)],
                ['Groups', ({ groups }) => groups.join(', ')],
                ['Images', ({ images }) => images.join(', ')],
              ]}
            />
          )}
        </Shown>
      </section>
    </>
  );
}
