import { UsageError } from './options';
import { checkedName } from './session';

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
