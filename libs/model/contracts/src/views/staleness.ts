import { type Effect, unconfirmed } from './confirmation';
import { type Failure, refusedAsStale } from './failures';
import { counted, firstFew, groupBy } from '../support/support';

const PHRASES: Record<Exclude<Effect['kind'], 'start'>, (subjects: string) => string> = {
  stop: (instances) => `stop ${instances}`,
  replace: (instances) => `replace ${instances}`,
  delete: (instances) => `delete ${instances}`,
  'empty-disk': (instances) => `give an empty disk to ${instances}`,
  'ignore-orphan': (instances) => `leave ${instances} without the data in an orphaned disk`,
  orphan: (disks) => `orphan ${disks}`,
  attach: (disks) => `attach ${disks}`,
  'lose-disk': () => 'give up data that the plan did not show',
  'stop-vm': (vms) => `stop ${vms}`,
  cordon: (hosts) => `cordon ${hosts}`,
  'roll-out': () => 'roll out another spec',
  override: () => 'replace a manifest that was deployed in the meantime',
};

function phrasesOf(effects: readonly Effect[]): string[] {
  const named = effects.filter((effect) => effect.kind !== 'start');
  return [
    ...Array.from(
      groupBy(named, ({ kind }) => kind),
      ([kind, some]) => PHRASES[kind](firstFew(some.map(({ subject }) => subject))),
    ),
    ...effects.flatMap((effect) => (effect.kind === 'start' ? `start ${counted(effect.count, 'VM')} in all` : [])),
  ];
}

/**
 * Refuses a command that would now do more than was confirmed, or returns null. `what` names the thing that has
 * changed.
 */
export function staleRefusal(what: string, effects: readonly Effect[], confirmation: string): Failure | null {
  const excess = unconfirmed(effects, confirmation);
  if (excess.length === 0) return null;
  const message = [
    `${what} has changed since the plan was made, so nothing was done. The command would now also:`,
    ...phrasesOf(excess),
  ].join('\n  ');
  return refusedAsStale(message);
}
