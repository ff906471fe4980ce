import { type DiskJobView, type SnapshotView, thousands } from '@billet/contracts';
import { describeDiskJob, describeFailingSchedule, mebibytes } from '@billet/narration';
import { runTask } from '../following';
import type { ForceFlag, PlanFlags } from '../options';
import { runChange } from '../planning';
import { checkedName, type Session } from '../session';
import { oneInstance, targetOf } from '../target';

const LOOK_MS = 1000;

/** Keeps the progress of the disk jobs that pass the test in view, for as long as the work takes. */
async function showingJobs<T>(
  session: Session,
  test: (job: DiskJobView) => boolean,
  work: () => Promise<T>,
): Promise<T> {
  const look = async (): Promise<void> => {
    const jobs = (await session.ask('diskJobs', {}).catch(() => [])).filter(test).slice(0, 3);
    session.aside = jobs.length > 0 ? () => jobs.map(describeDiskJob).join(', ') : null;
  };
  const timer = setInterval(() => void look(), LOOK_MS);
  return work().finally(() => clearInterval(timer));
}

export async function takeSnapshot(session: Session, target: string, { full }: { full?: boolean }): Promise<void> {
  const isDisk = target.startsWith('disk-') && (await session.ask('disks', {})).some(({ id }) => id === target);
  if (isDisk || /^disk-[0-9a-f]{14}$/.test(target)) {
    await showingJobs(
      session,
      ({ of }) => of === target,
      () => runTask(session, { type: 'snapshot-disk', disk: target, full }),
    );
    return;
  }
  const order = { type: 'take-snapshot', ...targetOf(target), full, deployment: await session.deployment() } as const;
  await showingJobs(
    session,
    ({ deployment }) => deployment === order.deployment,
    () => runTask(session, order),
  );
}

const instanceOf = ({ instance, index }: SnapshotView): string =>
  index === null ? instance : instance.replace(/\/.*/, `/${index}`);

export async function snapshots(session: Session): Promise<void> {
  const { out, anyDeployment: deployment } = session;
  // The snapshots of a deployment that no longer exists are listed too, and so are all of them if no conductor answers.
  const [rows, schedules] = await Promise.all([
    session.ask('snapshots', { deployment }),
    session.ask('schedules', { deployment }).catch(() => []),
  ]);
  out.list(
    rows,
    [
      ['Snapshot', (row) => row.id],
      ['Deployment', (row) => row.deployment],
      ['Instance', instanceOf],
      ['Disk', (row) => row.disk],
      ['Taken', (row) => row.taken_at],
      ['MiB', (row) => thousands(row.size)],
      ['Stored', (row) => `${mebibytes(row.stored_bytes)}${row.parent === null ? ', full' : ''}`],
      ['Why', (row) => row.reason],
    ],
    'No snapshots.',
  );
  for (const one of schedules) if (one.failures > 0) out.complain(`Warning: ${describeFailingSchedule(one)}`);
}

export async function deleteSnapshot(session: Session, id: string): Promise<void> {
  const snapshot = checkedName(id, 'snapshot');
  const known = (await session.ask('snapshots', {})).find((one) => one.id === snapshot);
  if (known)
    await session.confirm(
      `Delete the snapshot of ${known.deployment}/${instanceOf(known)} from ${known.taken_at} for good?`,
    );
  await runTask(session, { type: 'delete-snapshot', snapshot });
}

export async function restoreDisk(
  session: Session,
  target: string,
  id: string,
  flags: ForceFlag & PlanFlags,
): Promise<void> {
  const order = {
    type: 'restore-disk',
    ...oneInstance(target),
    snapshot: checkedName(id, 'snapshot'),
    force: flags.force,
  } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function diskJobs(session: Session): Promise<void> {
  session.out.list(
    await session.ask('diskJobs', { deployment: session.anyDeployment }),
    [
      ['Job', (row) => row.id],
      ['Of', (row) => row.of],
      ['Deployment', (row) => row.deployment],
      ['Host', (row) => row.host],
      ['Task', (row) => row.task],
      ['Progress', describeDiskJob],
    ],
    'No snapshot, export or import is under way.',
  );
}

export async function cancelDiskJob(session: Session, id: string): Promise<void> {
  await runTask(session, { type: 'cancel-disk-job', job: checkedName(id, 'disk job') });
}
