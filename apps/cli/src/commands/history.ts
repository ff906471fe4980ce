import { byName, NotFound } from '@billet/contracts';
import { watch } from '../following';
import { plainConsole } from '../output';
import { checkedName, type Session } from '../session';
import { findInstanceView, targetOf } from '../target';

interface LimitFlag {
  readonly limit: number;
}

export async function tasks(session: Session, { limit }: LimitFlag): Promise<void> {
  session.out.list(
    await (await session.client()).tasks(session.anyDeployment, limit),
    [
      ['Task', (row) => row.id],
      ['State', (row) => row.state],
      ['Started', (row) => row.started_at],
      ['By', (row) => row.actor],
      ['Deployment', (row) => row.deployment],
      ['Description', (row) => row.description],
    ],
    'No tasks.',
  );
}

export async function task(session: Session, id: string): Promise<void> {
  const client = await session.client();
  const find = (deployment: string | null): ReturnType<typeof client.task> =>
    client.task(checkedName(id, 'task'), 0, deployment);
  // -d settles which task is meant where there are several. It hides none, as it may come from the environment.
  const found = await find(null).catch((error: unknown) => {
    if (session.anyDeployment === null || error instanceof NotFound) throw error;
    return find(session.anyDeployment);
  });
  await watch(session, found.task, found.log);
}

export async function events(session: Session, { limit }: LimitFlag): Promise<void> {
  const deployment = session.anyDeployment;
  const streams = await Promise.all([
    session.ask('deploymentEvents', { deployment, limit }),
    ...(deployment === null ? [session.ask('fleetEvents', { limit }), session.ask('restoreEvents', { limit })] : []),
  ]);
  session.out.list(
    streams
      .flat()
      .sort((a, b) => byName(a.time, b.time))
      .slice(-limit),
    [
      ['Time', (row) => row.time],
      ['Stream', (row) => row.stream],
      ['Task', (row) => row.task],
      ['Event', (row) => row.type],
      ['What happened', (row) => row.text],
    ],
    'No events.',
  );
}

export async function logs(session: Session, target: string): Promise<void> {
  const { host, vm, name } = await findInstanceView(session, target);
  const { text } = await session.ask('console', { host, vm }, 10_000);
  session.out.result({ instance: name, vm, host, text }, () => session.out.say(plainConsole(text).trimEnd()));
}

export async function explain(session: Session, target: string): Promise<void> {
  const explanations = await session.ask(
    'explain',
    { ...targetOf(target), deployment: await session.deployment() },
    120_000,
  );
  session.out.result(explanations, () => session.out.say(explanations.map(({ text }) => text).join('\n\n')));
}
