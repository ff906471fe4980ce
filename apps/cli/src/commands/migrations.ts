import { describeProgress } from '@billet/narration';
import { runTask } from '../following';
import type { PlanFlags } from '../options';
import { runChange } from '../planning';
import { checkedName, type Session } from '../session';
import { oneInstance } from '../target';

export async function migrate(session: Session, target: string, flags: PlanFlags & { to?: string }): Promise<void> {
  const to = flags.to === undefined ? undefined : checkedName(flags.to, 'host');
  await runChange(
    session,
    { type: 'migrate', ...oneInstance(target), to, deployment: await session.deployment() },
    flags,
  );
}

export async function cancelMigration(session: Session, target: string): Promise<void> {
  await runTask(session, { type: 'cancel-migration', ...oneInstance(target), deployment: await session.deployment() });
}

export async function migrations(session: Session): Promise<void> {
  session.out.list(
    await session.ask('migrations', { deployment: session.anyDeployment }),
    [
      ['Deployment', (row) => row.deployment],
      ['Instance', (row) => row.instance],
      ['From', (row) => row.from],
      ['To', (row) => row.to],
      ['Task', (row) => row.task],
      ['Progress', describeProgress],
    ],
    'No VM is migrating.',
  );
}
