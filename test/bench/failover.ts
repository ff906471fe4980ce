import type { EventView } from '@billet/contracts';
import { PoolFleet } from '../support/pool-fleet';
import { eventually } from '../support/wait';
import { median, table } from './report';

/* From a host being called lost to its pooled instance starting on another, with a real Ceph. It needs root, for its bridges. */

const RUNS = 5;
const STEPS = ['HostBarred', 'VmStartOrdered', 'VmStarted'];

export async function failover(): Promise<void> {
  const fleet = new PoolFleet();
  const runs: number[][] = [];
  try {
    await fleet.servePooled();
    await fleet.ok('update-cloud-config', fleet.write(fleet.cloud({ health: { host_timeout: '10s' } })));
    while (runs.length < RUNS) {
      const { host, other } = await fleet.db();
      const mend = fleet.cutFromBus(host);
      await eventually(() => fleet.filesOn(other, 'vms').length > 0);
      await eventually(() => fleet.db().then((now) => now.host === other && now.state === 'running'));
      const events = await fleet.json<EventView[]>('events', '--limit', '1000');
      const timeOf = (type: string): number => Date.parse(events.findLast((one) => one.type === type)?.time ?? '');
      runs.push(STEPS.map((step) => (timeOf(step) - timeOf('HostsWrittenOff')) / 1000));
      mend();
      await eventually(() => Object.keys(fleet.ceph.blocklist()).length === 0);
      // A command starts the instance's backoff over, or each failover would wait longer than the last.
      await fleet.ok('-n', 'restart', 'db/0');
    }
  } finally {
    fleet.close();
  }
  const figures = (at: number): number[] => runs.map((run) => run[at] ?? NaN);
  table(
    'Seconds from a host being called lost',
    ['Until', 'Median', 'Worst'],
    ['it is barred', 'the start is ordered', 'QEMU runs'].map((name, at) => [
      name,
      median(figures(at)),
      Math.max(...figures(at)),
    ]),
  );
}
