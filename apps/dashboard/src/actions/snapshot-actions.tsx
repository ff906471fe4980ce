import type { DiskJobView, InstanceView, SnapshotView } from '@billet/contracts';
import { describeAge } from '@billet/narration';
import type { VNode } from 'preact';
import { path } from '../api';
import { Action } from './action';
import { planned } from './deployment-actions';

export const TakeSnapshot = ({ of: { deployment, group, index } }: { of: InstanceView }): VNode => (
  <Action
    label="Snapshot"
    title={`Take a snapshot of ${deployment}/${group}/${index}`}
    where={path`/deployments/${deployment}/groups/${group}/take-snapshot`}
    body={{ instance: String(index) }}
  >
    <p>Its persistent disk is copied to the backup store, while its guest runs on.</p>
  </Action>
);

/** Restores to the instance that now has the snapshot's group and index. */
export function Restore({
  of: { id, deployment, instance, index, taken_at: takenAt },
}: {
  of: SnapshotView;
}): VNode | null {
  const [group = ''] = instance.split('/');
  return index === null ? null : (
    <Action
      {...planned}
      label="Restore"
      title={`Restore ${deployment}/${group}/${index} from ${id}`}
      where={path`/deployments/${deployment}/groups/${group}/instances/${index}/restore-disk`}
      body={{ snapshot: id }}
    >
      <p>It gets a new disk, whose data is {describeAge(Date.parse(takenAt), Date.now())}.</p>
    </Action>
  );
}

export const DeleteSnapshot = ({ of: { id } }: { of: SnapshotView }): VNode => (
  <Action label="Delete" title={`Delete ${id}`} method="DELETE" where={path`/snapshots/${id}`} body={{}}>
    <p>It can never be restored again. Other snapshots are not harmed.</p>
  </Action>
);

export const CancelDiskJob = ({ of: { id } }: { of: DiskJobView }): VNode => (
  <Action label="Call off" title={`Call off ${id}`} method="DELETE" where={path`/disk-jobs/${id}`} body={{}}>
    <p>What it has copied is removed, and the disk is not touched.</p>
  </Action>
);
