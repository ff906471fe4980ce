import { type ForceFlag, type PlanFlags, UsageError } from '../options';
import { runChange, runOnFleet } from '../planning';
import { checkedName, type Session } from '../session';
import { oneInstance, targetOf } from '../target';

type Flags = ForceFlag & PlanFlags;

export async function scale(session: Session, group: string, count: number, flags: Flags): Promise<void> {
  const order = { type: 'scale', group: checkedName(group, 'group'), count, force: flags.force } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function stop(session: Session, target: string, flags: Flags & { hard?: boolean }): Promise<void> {
  const order = { type: 'stop', ...targetOf(target), hard: flags.hard, force: flags.force } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function start(session: Session, target: string, flags: PlanFlags): Promise<void> {
  await runChange(session, { type: 'start', ...targetOf(target), deployment: await session.deployment() }, flags);
}

export async function restart(session: Session, target: string, flags: Flags & { hard?: boolean }): Promise<void> {
  const order = { type: 'restart', ...targetOf(target), hard: flags.hard, force: flags.force } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function recreate(
  session: Session,
  target: string,
  flags: Flags & { freshDisk?: boolean },
): Promise<void> {
  const order = { type: 'recreate', ...targetOf(target), force: flags.force, freshDisk: flags.freshDisk } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function evict(session: Session, target: string, flags: Flags & { moveDisks?: boolean }): Promise<void> {
  const order = { type: 'evict', ...oneInstance(target), force: flags.force, moveDisks: flags.moveDisks } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function resize(session: Session, group: string, vmType: string, flags: Flags): Promise<void> {
  const order = { type: 'resize', group: checkedName(group, 'group'), vmType, force: flags.force } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function attachDisk(session: Session, target: string, id: string, flags: Flags): Promise<void> {
  const order = {
    type: 'attach-disk',
    ...oneInstance(target),
    disk: checkedName(id, 'disk'),
    force: flags.force,
  } as const;
  await runChange(session, { ...order, deployment: await session.deployment() }, flags);
}

export async function deleteDisk(session: Session, id: string, flags: PlanFlags): Promise<void> {
  const disk = checkedName(id, 'disk');
  const question = `Delete ${disk}, and all the data on it, for good?`;
  await runOnFleet(session, { type: 'delete-disk', disk }, flags, { question, alwaysAsks: true });
}

export async function deleteDeployment(session: Session, flags: PlanFlags): Promise<void> {
  const deployment = session.anyDeployment;
  if (deployment === null) throw new UsageError('Say which deployment to delete, with -d NAME.');
  const question = `Delete every VM of ${deployment}, and orphan its disks?`;
  await runChange(session, { type: 'delete-deployment', deployment }, flags, { question, alwaysAsks: true });
}
