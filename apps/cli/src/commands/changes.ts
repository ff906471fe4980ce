import { runTask } from '../following';
import { type ForceFlag, UsageError } from '../options';
import { checkedName, type Session } from '../session';
import { oneInstance, targetOf } from '../target';

export async function scale(session: Session, group: string, count: number, { force }: ForceFlag): Promise<void> {
  await runTask(session, {
    type: 'scale',
    group: checkedName(group, 'group'),
    count,
    force,
    deployment: await session.deployment(),
  });
}

export async function stop(
  session: Session,
  target: string,
  { hard, force }: ForceFlag & { hard?: boolean },
): Promise<void> {
  await runTask(session, { type: 'stop', ...targetOf(target), hard, force, deployment: await session.deployment() });
}

export async function start(session: Session, target: string): Promise<void> {
  await runTask(session, { type: 'start', ...targetOf(target), deployment: await session.deployment() });
}

export async function recreate(
  session: Session,
  target: string,
  { force, freshDisk }: ForceFlag & { freshDisk?: boolean },
): Promise<void> {
  await runTask(session, {
    type: 'recreate',
    ...targetOf(target),
    force,
    freshDisk,
    deployment: await session.deployment(),
  });
}

export async function evict(
  session: Session,
  target: string,
  { force, moveDisks }: ForceFlag & { moveDisks?: boolean },
): Promise<void> {
  await runTask(session, {
    type: 'evict',
    ...oneInstance(target),
    force,
    moveDisks,
    deployment: await session.deployment(),
  });
}

export async function resize(session: Session, group: string, vmType: string, { force }: ForceFlag): Promise<void> {
  const order = { type: 'resize', group: checkedName(group, 'group'), vmType, force } as const;
  await runTask(session, { ...order, deployment: await session.deployment() });
}

export async function attachDisk(session: Session, target: string, disk: string, { force }: ForceFlag): Promise<void> {
  await runTask(session, {
    type: 'attach-disk',
    ...oneInstance(target),
    disk: checkedName(disk, 'disk'),
    force,
    deployment: await session.deployment(),
  });
}

export async function deleteDisk(session: Session, id: string): Promise<void> {
  const disk = checkedName(id, 'disk');
  await session.client();
  await session.confirm(`Delete ${disk}, and all the data on it, for good?`);
  await runTask(session, { type: 'delete-disk', disk });
}

export async function deleteDeployment(session: Session): Promise<void> {
  const deployment = session.anyDeployment;
  if (deployment === null) throw new UsageError('Say which deployment to delete, with -d NAME.');
  await session.client();
  await session.confirm(`Delete every VM of ${deployment}, and orphan its disks?`);
  await runTask(session, { type: 'delete-deployment', deployment });
}
