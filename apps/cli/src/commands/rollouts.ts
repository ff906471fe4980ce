import { Refused } from '@billet/contracts';
import { runTask } from '../following';
import type { ForceFlag, PlanFlags } from '../options';
import { runChange } from '../planning';
import { checkedName, type Session } from '../session';

export async function rollback(
  session: Session,
  revision: number | undefined,
  flags: ForceFlag & PlanFlags,
): Promise<void> {
  await runChange(
    session,
    { type: 'rollback', revision, force: flags.force, deployment: await session.deployment() },
    flags,
    // The plan is always shown, since the command does not name what it returns to, and that may be what runs already.
    { alwaysShows: true },
  );
}

export async function pause(session: Session): Promise<void> {
  await runTask(session, { type: 'pause', deployment: await session.deployment() });
}

export async function resume(session: Session, flags: ForceFlag & PlanFlags): Promise<void> {
  await runChange(session, { type: 'resume', force: flags.force, deployment: await session.deployment() }, flags);
}

export async function cancel(session: Session): Promise<void> {
  await runTask(session, { type: 'cancel', deployment: await session.deployment() });
}

export async function history(session: Session): Promise<void> {
  session.out.list(
    await session.ask('history', { deployment: await session.deployment() }),
    [
      ['Revision', (row) => row.revision],
      ['State', (row) => row.state],
      ['Time', (row) => row.time],
      ['By', (row) => row.actor],
      ['Task', (row) => row.task],
      ['Change', (row) => row.description],
      ['Images', (row) => row.images.join(' ')],
      ['Can return to', (row) => (row.restorable ? 'yes' : 'no')],
    ],
    'No revisions.',
  );
}

export async function endpoints(session: Session): Promise<void> {
  const { out } = session;
  const backends = await session.ask('endpoints', { deployment: session.anyDeployment });
  out.result(backends, () => {
    if (backends.length === 0) out.say('No group has a load_balancer.');
    for (const [position, { deployment, backend, endpoints: rows, balancers }] of backends.entries()) {
      out.say(`${position === 0 ? '' : '\n'}Backend ${backend}, of ${deployment}`, 'bold');
      out.table(
        rows,
        [
          ['Instance', (row) => row.instance],
          ['VM', (row) => row.vm],
          ['Address', (row) => `${row.address}:${row.port}`],
        ],
        'No healthy instances.',
      );
      if (balancers.length === 0) out.say('No balancer serves it, so nothing waits for its open requests.', 'yellow');
      for (const { name, state, error } of balancers)
        out.say(
          `Balancer ${name} is ${state.replace('-', ' ')}${error === null ? '' : `: ${error}`}`,
          state === 'in-step' ? 'plain' : 'red',
        );
    }
  });
}

export async function forgetBalancer(session: Session, name: string): Promise<void> {
  const balancer = checkedName(name, 'balancer');
  const backends = await session.ask('endpoints', { deployment: session.anyDeployment });
  const users = new Set(
    backends.filter(({ balancers }) => balancers.some((one) => one.name === balancer)).map((one) => one.deployment),
  );
  if (users.size === 0) throw new Refused(`No deployment knows a balancer ${balancer}. "billet endpoints" lists them.`);
  if (users.size > 1 && session.out.json)
    throw new Refused(`Say which deployment, with -d NAME. It serves: ${[...users].join(', ')}.`);
  for (const deployment of users) await runTask(session, { type: 'forget-balancer', balancer, deployment });
}
