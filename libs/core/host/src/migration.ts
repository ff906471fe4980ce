import type { Forward, MigrationOrder, ObservedMigration, Ticket } from '@billet/contracts';
import type { VmPlan, VmState } from './vm';

/** Names one host's side of a live migration. */
export interface MigrationNames {
  readonly id: string;
  readonly vm: string;
  readonly deployment: string;
}

/** What a hypervisor says of a migration. `observed` is null once it has removed its record. */
export interface MigrationState extends MigrationNames {
  readonly observed: ObservedMigration | null;
  /** The VM as the hypervisor has it, if it does. */
  readonly guest: VmState | null;
}

/**
 * Work for the hypervisor. `receive` and `send` are done as soon as they have begun, and the rest is told as changes.
 * `forget` removes the record of a migration that has ended.
 */
export type MigrationJob = MigrationNames &
  (
    | { readonly action: 'receive'; readonly plan: VmPlan; readonly source?: Forward }
    | { readonly action: 'send'; readonly ticket: Ticket; readonly maxPauseMs: number }
    | { readonly action: 'abandon' | 'resume' | 'discard' | 'orphan' | 'forget' }
  );

export interface MigrationSituation {
  readonly order: MigrationOrder | null;
  readonly observed: ObservedMigration | null;
  /** What the VM's own orders want of this host: that it is not here, that it stays as it is, or some other work. */
  readonly wanted: 'absent' | 'as-it-is' | 'watched' | 'changed';
}

/**
 * The next thing to do about a migration. The record on the host's disk outranks every order: a source that has handed
 * over runs the guest again only on `resume`, which the conductor gives only once the target has said `never`.
 */
export function nextActionOf({ order, observed, wanted }: MigrationSituation): MigrationJob['action'] | null {
  const step = order?.step;
  switch (observed?.phase) {
    case undefined:
      if (step === 'receive') return step;
      return order?.step === 'send' && order.ticket && wanted !== 'watched' ? 'send' : null;
    case 'sending':
      return step === 'send' && (wanted === 'as-it-is' || wanted === 'watched') ? null : 'abandon';
    case 'waiting':
      return step === 'receive' ? null : 'abandon';
    case 'handed-over':
      if (step === 'resume' || step === 'discard' || step === 'orphan') return step;
      // A conductor that knows of neither the migration nor the VM has given this host up. The copy is kept.
      return !order && wanted === 'absent' ? 'orphan' : null;
    case 'stayed':
    case 'never':
    case 'ran':
    case 'failed':
      return !order || step === 'discard' || step === 'orphan' ? 'forget' : null;
  }
}
