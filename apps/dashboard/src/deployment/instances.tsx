import { counted, type InstanceView } from '@billet/contracts';
import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';
import { Migrate } from '../actions/deployment-actions';
import { TakeSnapshot } from '../actions/snapshot-actions';
import { path } from '../api';
import { streamOf } from '../changes';
import { useLive } from '../live';
import { choose, instanceLink, numberIn, useChoices, whyLink } from '../location';
import { State } from '../parts/marks';
import { Shown } from '../parts/states';
import { Table } from '../parts/table';

const STEP = 10;

export function Instances({ deployment, count }: { deployment: string; count: number }): VNode {
  const limit = numberIn(useChoices('instances').instances) ?? STEP;
  return (
    <Shown
      live={useLive<InstanceView[]>(path`/deployments/${deployment}/instances?limit=${limit}`, streamOf(deployment))}
    >
      {(instances) => (
        <>
          <Table
            label="Instances"
            rows={instances}
            step={Infinity}
            none="It has no instances."
            columns={[
              [
                'Instance',
                ({ group, index, name }) => (
                  <a href={instanceLink(deployment, `${group}/${index}`)} title={name}>
                    {group}/{index}
                  </a>
                ),
              ],
              ['State', ({ state }) => <State is={state} />],
              ['Zone', ({ az }) => az],
              ['Host', ({ host }) => host],
              ['Placement', ({ group, index }) => <a href={whyLink(deployment, `${group}/${index}`)}>why</a>],
              ['Addresses', ({ ips }) => ips.join(', ')],
              ['Image', ({ image }) => image],
              ['Detail', ({ detail }) => <span class="lines">{escapeControls(detail ?? '')}</span>],
              [
                'Action',
                (one) => (
                  <>
                    {one.state === 'running' && <Migrate of={one} />} {one.disk !== null && <TakeSnapshot of={one} />}
                  </>
                ),
              ],
            ]}
          />
          {count > limit && (
            <button class="more" onClick={() => choose({ instances: Math.min(count, limit * 4) })}>
              Show more of {counted(count, 'instance')}
            </button>
          )}
        </>
      )}
    </Shown>
  );
}
