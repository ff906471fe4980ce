import type { Verdict, VmSighting } from '@billet/contracts';

/** Null: there is nothing to say that the conductor does not already assume. */
export function judge({ status, guest, detail, boots }: VmSighting): Pick<Verdict, 'health' | 'reason'> | null {
  if (boots === 0 || status === 'busy') return null;
  if (status === 'off') return { health: 'starting', reason: 'it is powered off' };
  if (status !== 'running' || guest === 'down') return { health: 'failed', reason: detail };
  if (guest === 'up') return { health: 'healthy', reason: null };
  return detail === null ? null : { health: 'starting', reason: detail };
}
