import type { Attempt, Forward, Obstacle, Task, Why } from '@billet/contracts';
import type { Vm } from './vm';

/*
 * A live migration, as the conductor knows it. It goes one of two ways:
 *
 *    requested → preparing → copying → handed-over → moved → proving → discarding → releasing
 *                    └──────────┴───────────┴──→ abandoning → abandoned ─────────────────┘
 *
 * The two hosts decide between themselves where the guest runs, so the conductor may hear of a move at any time from
 * `copying` on, and even in `abandoning`.
 */

/** Both hosts are told to give up, and neither has yet said where the guest is. */
interface Abandoning {
  readonly phase: 'abandoning';
  readonly obstacle: Obstacle;
  readonly handedOver: boolean;
  readonly deadline: number;
}

/** The guest stays on the source. The source is to run it on, and the target to remove what it has made. */
interface Abandoned {
  readonly phase: 'abandoned';
  readonly deadline: number;
}

/** The source is to remove its VM, and to delete its copy of the disk or keep it as an orphan. */
interface Discarding {
  readonly phase: 'discarding';
  readonly keepsDisk: boolean;
  readonly deadline: number;
}

export type MigrationStep =
  /** The migration waits for the scheduler to choose a target. */
  | { readonly phase: 'requested' }
  | { readonly phase: 'preparing'; readonly deadline: number }
  /** Balancers were told of the target's relay at the stream's version `since`, and finish their older requests. */
  | { readonly phase: 'rerouting'; readonly since: number; readonly notBefore: number; readonly deadline: number }
  | { readonly phase: 'copying' }
  | { readonly phase: 'handed-over'; readonly deadline: number }
  | Abandoning
  | Abandoned
  /** The guest runs on the target, and the scheduler has yet to store that. */
  | { readonly phase: 'moved' }
  | { readonly phase: 'proving'; readonly deadline: number }
  | Discarding
  | { readonly phase: 'releasing'; readonly keepsDisk: boolean };

export type MigrationStage =
  | MigrationStep
  /** A host has not confirmed the step in time. The migration keeps its claim until the host does, or is forgotten. */
  | { readonly phase: 'stalled'; readonly step: Abandoning | Abandoned | Discarding };

export interface Migration {
  readonly id: string;
  readonly vm: Vm;
  readonly why: Why;
  readonly task: Pick<Task, 'id' | 'actor'> | undefined;
  /** The hash of the placement rules under which the target was asked for. */
  readonly rules: string;
  readonly from: string;
  /** The zone in which the target was asked for. */
  readonly az: string;
  /** The host that `migrate --to` named. */
  readonly wantedOn: string | null;
  to: string | null;
  /** When the migration times out. */
  until: number;
  relay: Forward | null;
  pauseMs: number | null;
  stage: MigrationStage;
  /** The stream's version when the stage, and so the hosts' orders, last changed. */
  orderedAt: number;
}

/** How a VM's earlier migrations failed. An obstacle means that no other is tried until a new command or a retry. */
export interface MigrationTries {
  readonly attempts: readonly Attempt[];
  readonly obstacle: Obstacle | null;
}

export const NO_TRIES: MigrationTries = { attempts: [], obstacle: null };

export const stepOf = ({ stage }: Migration): MigrationStep => (stage.phase === 'stalled' ? stage.step : stage);

export const isStalled = ({ stage }: Migration): boolean => stage.phase === 'stalled';

const isIn = (migration: Migration, ...phases: MigrationStep['phase'][]): boolean =>
  phases.includes(stepOf(migration).phase);

export const canBeCalledOff = (migration: Migration): boolean =>
  isIn(migration, 'requested', 'preparing', 'rerouting', 'copying');

/** Whether the hosts are at work, and have not yet said which of them has the guest for good. */
export const isUndecided = (migration: Migration): boolean =>
  isIn(migration, 'preparing', 'rerouting', 'copying', 'handed-over', 'abandoning');

export function wasHandedOver(migration: Migration): boolean {
  const step = stepOf(migration);
  return step.phase === 'handed-over' || (step.phase === 'abandoning' && step.handedOver);
}

export const hostsOf = ({ from, to }: Migration): string[] => (to === null ? [] : [from, to]);

/** The migration that may have taken the VM's guest to another host. */
export const undecidedMigrationOf = (vm: Vm): Migration | undefined =>
  vm.instance.migrations.find((one) => one.vm === vm && isUndecided(one));

/** Whether the VM was counted as moved with no word from its target, and its source has yet to give the guest up. */
export const mayRunOnSource = (vm: Vm): boolean =>
  vm.instance.migrations.some(
    (one) => one.vm === vm && one.pauseMs === null && isIn(one, 'moved', 'proving', 'discarding'),
  );

/** The host whose silence has made the VM unknown. After a hand-over that is the target. */
export function silentHostOf(vm: Vm): string {
  const migration = undecidedMigrationOf(vm);
  return (migration && wasHandedOver(migration) ? migration.to : vm.host) ?? '';
}

/** Where balancers reach the VM, if that is through the relay of a target that is not known to be faulty. */
export function relayOf(vm: Vm): Forward | null {
  const migration = undecidedMigrationOf(vm);
  const step = migration && stepOf(migration);
  return step?.phase === 'abandoning' && step.obstacle.kind === 'failed' ? null : (migration?.relay ?? null);
}
