import { counted, type InstanceView } from '@billet/contracts';
import { inert } from '@billet/narration';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path } from '../api';
import { whyLink } from '../fleet/host-panel';
import { useLive } from '../live';
import { State } from '../parts/marks';
import { Shown } from '../parts/states';
import { Table } from '../parts/table';

const STEP = 10;

export function Instances({ deployment, count }: { deployment: string; count: number }): VNode {
  const [limit, setLimit] = useState(STEP);
  return (
    <Shown live={useLive<InstanceView[]>(path`/deployments/${deployment}/instances?limit=${limit}`)}>
      {(instances) => (
        <>
          <Table
            label="Instances"
            rows={instances}
            step={Infinity}
            none="It has no instances."
            columns={[
              ['Instance', ({ group, index }) => `${group}/${index}`],
              ['State', ({ state }) => <State is={state} />],
              ['Zone', ({ az }) => az],
              ['Host', ({ host }) => host],
              ['Placement', ({ group, index }) => <a href={whyLink(deployment, `${group}/${index}`)}>why</a>],
              ['Addresses', ({ ips }) => ips.join(', ')],
              ['Image', ({ image }) => image],
              ['Detail', ({ detail }) => <span class="lines">{inert(detail ?? '')}</span>],
            ]}
          />
          {count > limit && (
            <button class="more" onClick={() => setLimit(limit * 4)}>
              Show more of {counted(count, 'instance')}
            </button>
          )}
        </>
      )}
    </Shown>
  );
}
