import {
  confirmationFor,
  type Effect,
  type Failure,
  type FleetCommand,
  ifLocal,
  staleRefusal,
} from '@billet/contracts';
import { labelOf } from '../hosts/drains';
import { hostsNamedBy } from '../hosts/maintenance';
import type { Claim, Fleet } from '../state/state';

/*
 * The most that a command on hosts or disks can do. It follows from the claims, with no rehearsal, so the scheduler
 * checks a confirmation in the same decision that accepts the command.
 */

type Without<Command, Field extends string> = Command extends unknown ? Omit<Command, Field> : never;

export type ConfirmableCommand = Without<
  Extract<FleetCommand, { type: 'drain' | 'consolidate' | 'rebalance' | 'forget-host' | 'delete-disk' }>,
  'id' | 'actor' | 'timeoutMs'
>;

const claimsWhere = (fleet: Fleet, test: (grant: Claim['grant']) => boolean): Claim[] =>
  [...fleet.claims.values()].filter(({ parked, grant }) => !parked && !grant.migration && test(grant));

function effectsOfDrain(
  fleet: Fleet,
  command: Extract<ConfirmableCommand, { type: 'drain' | 'consolidate' | 'rebalance' }>,
): Effect[] {
  const hosts = new Set('hosts' in command ? hostsNamedBy(fleet, command) : []);
  const shifted = new Set('moves' in command ? command.moves.map(({ vm }) => vm) : []);
  const disks = command.type === 'drain' ? command.disks : 'block';
  return [
    ...Array.from(hosts, (subject): Effect => ({ kind: 'cordon', subject })),
    ...claimsWhere(fleet, ({ vm, host }) => hosts.has(host) || shifted.has(vm)).flatMap((claim): Effect[] => {
      const [subject, disk] = [labelOf(claim), ifLocal(claim.grant.disk)];
      if (!disk) return [{ kind: 'replace', subject }];
      if (disks === 'block') return [];
      if (disks === 'in-place') return [{ kind: 'stop', subject }];
      return [
        { kind: 'replace', subject },
        { kind: 'orphan', subject: disk.id },
      ];
    }),
  ];
}

function effectsOf(fleet: Fleet, command: ConfirmableCommand): Effect[] {
  switch (command.type) {
    case 'forget-host':
      return [
        ...claimsWhere(fleet, ({ host }) => host === command.host).map((claim): Effect => ({
          kind: 'stop',
          subject: labelOf(claim),
        })),
        ...[...fleet.disks.values()]
          .filter((disk) => ifLocal(disk)?.host === command.host)
          .map(({ id }): Effect => ({ kind: 'lose-disk', subject: id })),
      ];
    case 'delete-disk': {
      // The time is part of the effect: an orphan that was attached and orphaned again holds other data.
      const since = fleet.disks.get(command.disk)?.orphanedAt ?? null;
      return since === null ? [] : [{ kind: 'lose-disk', subject: `${command.disk} ${since}` }];
    }
    default:
      return effectsOfDrain(fleet, command);
  }
}

export const fleetConfirmation = (fleet: Fleet, command: ConfirmableCommand): string =>
  confirmationFor(effectsOf(fleet, command));

const isConfirmed = (command: object): command is ConfirmableCommand & { confirmation: string } =>
  'confirmation' in command && command.confirmation !== undefined;

/** The refusal of a confirmed command that would now do more. Null for any other command. */
export const refusalIfStale = (fleet: Fleet, command: object): Failure | null =>
  isConfirmed(command) ? staleRefusal('The fleet', effectsOf(fleet, command), command.confirmation) : null;
