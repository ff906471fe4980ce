import { audit as readAudit } from '@billet/client';
import { firstFew } from '@billet/contracts';
import { describeActor, describeTeamUse } from '@billet/narration';
import { runTask } from '../following';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';
import { parseTime } from '../time';

export async function teams(session: Session): Promise<void> {
  session.out.list(
    await session.ask('teams', {}),
    [
      ['Team', (row) => row.name],
      ['Instances', (row) => describeTeamUse(row, 'instances')],
      ['vCPU', (row) => describeTeamUse(row, 'cpu')],
      ['RAM MiB', (row) => describeTeamUse(row, 'ram')],
      ['Disk MiB', (row) => describeTeamUse(row, 'disk')],
      ['Deployments', (row) => firstFew(row.deployments)],
    ],
    'No teams. The cloud config names them under teams.',
  );
}

export async function setTeam(
  session: Session,
  team: string | undefined,
  { none = false }: { none?: boolean },
): Promise<void> {
  const deployment = session.anyDeployment;
  if (deployment === null) throw new UsageError('Say which deployment, with -d NAME.');
  if (none === (team !== undefined)) throw new UsageError('Give a team or --none, and not both.');
  await runTask(session, { type: 'set-team', deployment, team: team === undefined ? null : checkedName(team, 'team') });
}

interface AuditFlags {
  readonly actor?: string;
  readonly team?: string;
  readonly since?: string;
  readonly until?: string;
  readonly limit: number;
}

export async function audit(session: Session, { actor, team, limit, ...times }: AuditFlags): Promise<void> {
  const [since, until] = [times.since, times.until].map((text) =>
    text === undefined ? text : parseTime(text, Date.now()),
  );
  const rows = await readAudit((await session.client()).bus, {
    deployment: session.anyDeployment,
    actor,
    team,
    since,
    until,
    limit,
  });
  session.out.list(
    rows,
    [
      ['Time', (row) => row.time],
      ['Actor', describeActor],
      ['Team', (row) => row.team],
      ['Command', (row) => row.command],
      ['Deployment', (row) => row.deployment],
      ['Outcome', (row) => row.outcome],
      ['Detail', (row) => row.detail],
    ],
    'Nothing matches.',
  );
  if (rows.length === limit) session.out.complain('There may be earlier ones. Raise --limit, or give --until.');
}
