import { type EventFilter, narrows, NotFound } from '@billet/contracts';
import { watch } from '../following';
import { UsageError } from '../options';
import { plainConsole } from '../output';
import { checkedName, type Session } from '../session';
import { findInstanceView, oneInstance, targetOf } from '../target';
import { parseTime } from '../time';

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
  // -d is used only if several tasks have the id. It may come from the environment, so it must hide no task.
  const found = await find(null).catch((error: unknown) => {
    if (session.anyDeployment === null || error instanceof NotFound) throw error;
    return find(session.anyDeployment);
  });
  await watch(session, found.task, found.log);
}

interface EventFlags extends LimitFlag {
  readonly instance?: string;
  readonly host?: string;
  readonly task?: string;
  readonly since?: string;
  readonly until?: string;
}

function filterOf(flags: EventFlags): EventFilter {
  const { instance, host, task: id } = flags;
  const [since, until] = [flags.since, flags.until].map((text) =>
    text === undefined ? text : parseTime(text, Date.now()),
  );
  if ((since ?? 0) > (until ?? Infinity)) throw new UsageError('--since is later than --until.');
  if (instance !== undefined) oneInstance(instance);
  for (const [what, name] of Object.entries({ host, task: id })) if (name !== undefined) checkedName(name, what);
  return { instance, host, task: id, since, until };
}

export async function events(session: Session, flags: EventFlags): Promise<void> {
  const filter = filterOf(flags);
  const deployment = filter.instance === undefined ? session.anyDeployment : await session.deployment();
  const rows = await (await session.client()).events(deployment, flags.limit, filter);
  session.out.list(
    rows,
    [
      ['Time', (row) => row.time],
      ['Stream', (row) => row.stream],
      ['Task', (row) => row.task],
      ['By', (row) => row.actor],
      ['Event', (row) => row.type],
      ['What happened', (row) => row.text],
    ],
    narrows(filter) ? 'No event matches.' : 'No events.',
  );
  if (rows.length === flags.limit && narrows(filter))
    session.out.complain('There may be earlier ones. Raise --limit, or give --until.');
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
