import { type DiskJobView, type PoolView, type ScheduleView, type SnapshotView, thousands } from '@billet/contracts';
import {
  describeDiskJob,
  describeFailingSchedule,
  describePoolUse,
  escapeControls,
  mebibytes,
} from '@billet/narration';
import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { CancelDiskJob, DeleteSnapshot, Restore } from './actions/snapshot-actions';
import { path, withQuery } from './api';
import { EVERYTHING, streamOf, withClock } from './changes';
import { useLive } from './live';
import { Shown } from './parts/states';
import { Table } from './parts/table';
import { SessionContext } from './session';
import { localTime } from './words';

/** A null deployment means all of them. */
export function FailingSchedules({ deployment }: { deployment: string | null }): VNode {
  const { data = [] } = useLive<ScheduleView[]>(
    withQuery('/snapshot-schedules', { deployment, limit: 100_000 }),
    deployment === null ? EVERYTHING : streamOf(deployment),
  );
  const failing = data.filter(({ failures }) => failures > 0);
  return (
    <>
      {failing.slice(0, 5).map((one) => (
        <p key={`${one.deployment}/${one.instance}`} class="banner bad">
          {escapeControls(describeFailingSchedule(one))}
        </p>
      ))}
      {failing.length > 5 && <p class="banner bad">So have those of {thousands(failing.length - 5)} more.</p>}
    </>
  );
}

const Pools = (): VNode | null => (
  <Table
    label="Storage pools"
    rows={useLive<PoolView[]>('/pools', streamOf(null)).data ?? []}
    columns={[
      ['Storage pool', ({ name }) => escapeControls(name)],
      ['Zones', ({ azs }) => azs.join(', ')],
      ['Hosts', ({ hosts }) => hosts],
      ['Claimed', describePoolUse],
      ['Note', ({ error }) => escapeControls(error ?? '')],
    ]}
  />
);

const DiskJobs = (): VNode | null => (
  <Table
    label="Disk jobs"
    rows={useLive<DiskJobView[]>('/disk-jobs', withClock(streamOf(null))).data ?? []}
    keyOf={({ id }) => id}
    columns={[
      ['Under way', ({ id }) => id],
      ['Of', ({ of }) => of],
      ['Host', ({ host }) => host],
      ['Progress', describeDiskJob],
      ['Action', (one) => <CancelDiskJob of={one} />],
    ]}
  />
);

const Snapshots = ({ of }: { of: readonly SnapshotView[] }): VNode => (
  <Table
    label="Snapshots"
    rows={of.toReversed()}
    keyOf={({ id }) => id}
    none="There are no snapshots. An instance with a disk has a button for one."
    columns={[
      ['Snapshot', ({ id }) => id],
      ['Deployment', ({ deployment }) => <a href={path`#/deployments/${deployment}`}>{deployment}</a>],
      ['Instance', ({ instance, index, disk }) => (index === null ? disk : `${instance.split('/')[0] ?? ''}/${index}`)],
      ['Taken', ({ taken_at: at }) => localTime(at)],
      ['Reason', ({ reason }) => reason],
      ['Stored', ({ stored_bytes: bytes, parent }) => `${mebibytes(bytes)}, ${parent === null ? 'full' : 'changes'}`],
      [
        'Action',
        (one) => (
          <>
            <Restore of={one} /> <DeleteSnapshot of={one} />
          </>
        ),
      ],
    ]}
  />
);

export function StoragePage(): VNode {
  const { may } = useContext(SessionContext);
  // A team does not hear of the fleet stream's changes, so its page asks again on a timer.
  const watched = may.includes('GET /fleet') ? streamOf(null) : withClock(EVERYTHING);
  return (
    <>
      <h1>Storage</h1>
      <FailingSchedules deployment={null} />
      {may.includes('GET /pools') && <Pools />}
      <DiskJobs />
      <section class="card">
        <h2>Snapshots</h2>
        <Shown live={useLive<SnapshotView[]>('/snapshots?limit=100000', watched)}>
          {(all) => <Snapshots of={all} />}
        </Shown>
      </section>
    </>
  );
}
