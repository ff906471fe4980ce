import type { Bus } from '@billet/bus';
import { type DeploymentView, Refused } from '@billet/contracts';

/**
 * Every deployment, for a decision that rests on what is in use. It throws if one cannot be read, since that one may be
 * using anything.
 */
export async function allDeployments(bus: Bus): Promise<DeploymentView[]> {
  const views = await bus.ask('deployments', {});
  const faults = views.flatMap(({ unreadable }) => unreadable ?? []);
  if (faults.length > 0)
    throw new Refused(`Billet cannot tell what is in use, so nothing was done.\n${faults.join('\n')}`);
  return views;
}
