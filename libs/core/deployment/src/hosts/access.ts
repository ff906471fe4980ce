import { type Query, Refused, type Reply } from '@billet/contracts';
import { ACCESS_MS, type Deployment } from '../state/state';

export function accessGrant(
  { accesses, tasks }: Deployment,
  { host, task }: Query<'accessGrant'>,
  now: number,
): Reply<'accessGrant'> {
  const grant = accesses.get(task);
  if (grant?.host !== host || now - grant.at > ACCESS_MS)
    throw new Refused(`Task ${task} gives no access on ${host}, or no longer does.`);
  return { vm: grant.vm, way: grant.way, actor: tasks.get(task)?.actor ?? '' };
}
