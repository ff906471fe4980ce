import type { HealingView } from '@billet/contracts';
import { describeOutage } from '@billet/narration';
import { runTask } from '../following';
import { type ForceFlag, type PlanFlags, UsageError } from '../options';
import type { Output } from '../output';
import { runOnFleet } from '../planning';
import { checkedName, type Session } from '../session';

const FATES = {
  lost: 'lost: its instances start elsewhere, except those that may never run twice',
  fenced: 'fenced: it is powered off, and only instances with local disks wait for it',
  forgotten: 'forgotten',
};

/** Warns if healing is off or holding back. */
export function warnOfHealing(out: Output, { on, outage }: HealingView): void {
  if (!on) out.complain('Warning: healing is off. Turn it on with "billet healing on".');
  else if (outage)
    out.complain(`Warning: ${describeOutage(outage)}. If the hosts are really down: billet healing on --force`);
}

export async function healing(
  session: Session,
  setting: 'on' | 'off' | undefined,
  { force }: ForceFlag,
): Promise<void> {
  const { out } = session;
  if (force && setting !== 'on') throw new UsageError('--force goes with "healing on".');
  if (setting !== undefined) return void (await runTask(session, { type: 'healing', on: setting === 'on', force }));
  const view = await session.ask('healing', {});
  out.result(view, () => {
    if (view.on && !view.outage) out.say('Healing is on.', 'green');
    warnOfHealing(out, view);
    for (const { name, fate, fence_error: error } of view.silent_hosts)
      out.say(`${name} is ${fate ? FATES[fate] : 'silent'}${error === null ? '' : ` (${error})`}.`);
  });
}

export async function forgetHost(session: Session, name: string, flags: PlanFlags): Promise<void> {
  const host = checkedName(name, 'host');
  const question = `Is ${host} powered off, or gone for good? Its addresses will be used again, and its disks count as lost.`;
  await runOnFleet(session, { type: 'forget-host', host }, flags, { question, alwaysAsks: true });
}
