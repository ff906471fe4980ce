import { type InstanceView, Refused } from '@billet/contracts';
import { UsageError } from './options';
import { checkedName, type Session } from './session';

/** Reads GROUP or GROUP/ID, where ID is an instance's id or its index. */
export function targetOf(text: string): { group: string; instance: string | null } {
  const [group = '', instance, ...rest] = text.split('/');
  if (rest.length > 0) throw new UsageError(`"${text}" is not GROUP or GROUP/ID.`);
  return {
    group: checkedName(group, 'group'),
    instance: instance === undefined ? null : checkedName(instance, 'instance'),
  };
}

export function oneInstance(text: string): { group: string; instance: string } {
  const { group, instance } = targetOf(text);
  if (instance === null) throw new UsageError(`Say which instance, as in ${group}/0.`);
  return { group, instance };
}

/** The instance that GROUP/ID names, which has to have a VM. */
export async function findInstanceView(
  session: Session,
  target: string,
): Promise<InstanceView & { host: string; vm: string }> {
  const { group, instance } = oneInstance(target);
  const all = await session.ask('instances', { deployment: await session.deployment() });
  const found = all.find(
    (one) => one.group === group && (one.name === `${group}/${instance}` || String(one.index) === instance),
  );
  if (!found) throw new Refused(`There is no instance ${target}. "billet instances" lists them.`);
  const { host, vm, state } = found;
  if (host === null || vm === null) throw new Refused(`${target} is ${state}, and has no VM.`);
  return { ...found, host, vm };
}
