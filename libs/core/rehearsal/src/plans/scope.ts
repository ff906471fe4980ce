import type { Why } from '@billet/contracts';
import type { Intent } from '@billet/deployment';
import type { Story } from './instance-changes';

/* A rehearsal also runs the work that was already under way. These rules pick out what the command itself causes. */

const ROLLOUTS = new Set<string>(['deploy', 'resize', 'rollback', 'resume'] satisfies Intent['type'][]);
const SCALING = new Set<Why | null>(['new', 'scale-in', 'rebalance', 'heal']);

/** Whether the command brings the whole deployment to a spec. */
export const isRollout = (command: string): boolean => ROLLOUTS.has(command);

/** Whether the command's task takes over from any rollout, and lasts until the whole deployment is at rest. */
export const ownsDeployment = (command: string): boolean => isRollout(command) || command === 'delete-deployment';

export function isInScope(intent: Intent, { named, label, why }: Story): boolean {
  if (ownsDeployment(intent.type)) return true;
  if (intent.type === 'scale') return SCALING.has(why) && label?.startsWith(`${intent.group}/`) === true;
  return named;
}
