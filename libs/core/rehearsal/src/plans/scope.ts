import { taskKindOf, type Why } from '@billet/contracts';
import type { PreparedCommand } from '@billet/deployment';
import type { InstanceChange } from './instance-changes';

/* A rehearsal also runs the work that was already under way. These rules pick out what the command itself causes. */

const SCALING = new Set<Why | null>(['new', 'scale-in', 'rebalance', 'heal']);

/** Whether the command brings the whole deployment to a spec. */
export const isRollout = (command: string): boolean => taskKindOf(command) === 'rollout';

/** Whether the command's task takes over from any rollout, and lasts until the whole deployment is at rest. */
export const ownsDeployment = (command: string): boolean => isRollout(command) || command === 'delete-deployment';

export function isInScope(command: PreparedCommand, { named, label, why }: InstanceChange): boolean {
  if (ownsDeployment(command.type)) return true;
  if (command.type === 'scale') return SCALING.has(why) && label?.startsWith(`${command.group}/`) === true;
  return named;
}
