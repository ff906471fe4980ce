import { confirmationFor, type Effect, type Failure, type PlanStep, staleRefusal } from '@billet/contracts';
import type { Forecast } from './forecast';
import { isRollout, ownsDeployment } from './scope';
import { isUpkeep } from './instance-changes';

const EFFECT_OF = { replace: 'replace', move: 'replace', delete: 'delete', stop: 'stop', restart: 'stop' } as const;

const disrupts = (action: PlanStep['action']): action is keyof typeof EFFECT_OF => action in EFFECT_OF;

function effectsOf(forecast: Forecast, steps: readonly PlanStep[], orphans: Forecast['orphaned_disks']): Effect[] {
  const { command, manifests, spec, empty_disks: empty, attached_disks: attached } = forecast;
  const effects: Effect[] = [
    ...steps.flatMap(({ action, from }) =>
      from && disrupts(action) ? { kind: EFFECT_OF[action], subject: from.instance } : [],
    ),
    ...orphans.map(({ id }): Effect => ({ kind: 'orphan', subject: id })),
    ...attached.map(({ id }): Effect => ({ kind: 'attach', subject: id })),
    ...forecast.restored_disks.map(({ snapshot }): Effect => ({ kind: 'attach', subject: snapshot })),
    ...empty.map(({ instance }): Effect => ({ kind: 'empty-disk', subject: instance })),
    ...empty.flatMap(({ instance, orphan }): Effect | [] =>
      orphan ? { kind: 'ignore-orphan', subject: instance } : [],
    ),
    { kind: 'start', count: steps.filter(({ to }) => to !== null).length },
  ];
  if (!isRollout(command)) return effects;
  // The spec is confirmed too: the same steps toward another spec, or away from a manifest that the diff did not show,
  // are another change.
  effects.push({ kind: 'roll-out', subject: spec });
  if (manifests.before !== null && manifests.before !== manifests.after)
    effects.push({ kind: 'override', subject: manifests.before });
  return effects;
}

/** What an operator agrees to by confirming this plan. */
export const confirmationOf = (shown: Forecast): string =>
  confirmationFor(effectsOf(shown, shown.steps, shown.orphaned_disks));

/** The refusal of a command whose plan now does more than was confirmed. Null if it does the same, or less. */
export function refusalIfStale(confirmation: string, now: Forecast): Failure | null {
  // A refused command does nothing, and its own refusal says more.
  if (now.outcome === 'refused') return null;
  // Drains and healing go on whether or not the command is sent.
  const isOthers = ({ why }: PlanStep): boolean =>
    (ownsDeployment(now.command) || now.command === 'scale') && isUpkeep(why);
  const others = new Set(now.steps.filter(isOthers).map(({ from }) => from?.instance));
  const steps = now.steps.filter((step) => !isOthers(step));
  const orphans = now.orphaned_disks.filter(({ instance }) => !others.has(instance));
  return staleRefusal(now.deployment, effectsOf(now, steps, orphans), confirmation);
}
