import type { SentVerdict, ObservedVm } from '@billet/contracts';

export type Finding = Pick<SentVerdict, 'health' | 'reason' | 'awaitsSignal' | 'crashed'>;

/** The verdict on a VM, from its host's report. Null if it would tell the conductor nothing new. */
export function judge({ status, guest, detail, boots, signal, paused }: ObservedVm): Finding | null {
  if (boots === 0 || status === 'busy') return null;
  if (status === 'off') return { health: 'starting', reason: 'it is powered off' };
  // A failure signal is checked before a crash, since a guest that gives up may power off, and its own reason says
  // more.
  if (signal && signal !== 'awaited' && !signal.success)
    return {
      health: 'failed',
      reason: `the guest signalled failure${signal.reason === '' ? '' : `: ${signal.reason}`}`,
    };
  if (status === 'crashed') return { health: 'failed', reason: detail, crashed: true };
  if (paused) return { health: 'paused', reason: detail };
  if (status !== 'running' || guest === 'down') return { health: 'failed', reason: detail };
  if (guest === 'up' && signal === 'awaited')
    return { health: 'starting', reason: 'it has sent no signal', awaitsSignal: true };
  if (guest === 'up') return { health: 'healthy', reason: null };
  return detail === null ? null : { health: 'starting', reason: detail };
}
