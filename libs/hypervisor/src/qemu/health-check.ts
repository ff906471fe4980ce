import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import type { Forward, HealthCheck } from '@billet/contracts';
import type { VmState } from '@billet/host';
import { guestAccepted } from './user-network';

/** A guest that is still booting is asked more often, so that a rollout does not wait on the interval. */
const BOOTING_INTERVAL_MS = 250;

async function httpFault({ address, port }: Forward, path: string, signal: AbortSignal): Promise<string | null> {
  const request = get({ host: address, port, path, signal, agent: false });
  request.on('error', () => undefined);
  const [{ statusCode = 0 }] = (await once(request, 'response')) as [IncomingMessage];
  request.destroy();
  return statusCode >= 200 && statusCode < 400 ? null : `answers ${statusCode}`;
}

async function tcpFault(
  { address, port, guest }: Forward,
  folder: string,
  signal: AbortSignal,
): Promise<string | null> {
  const socket = connect({ host: address, port })
    .on('error', () => undefined)
    .resume();
  const spoke = (): boolean => socket.bytesRead > 0;
  try {
    while (!spoke() && !(await guestAccepted(folder, guest))) {
      if (socket.destroyed) return spoke() ? null : 'gets no answer';
      await setTimeout(25, null, { signal });
    }
    return null;
  } finally {
    socket.destroy();
  }
}

async function faultOf(
  { port, path, timeoutMs }: HealthCheck,
  forward: Forward,
  folder: string,
): Promise<string | null> {
  const signal = AbortSignal.timeout(timeoutMs);
  // Refused, reset and timed out are one fault: telling them apart would only make a booting guest's verdict flap.
  const fault = await (path === null ? tcpFault(forward, folder, signal) : httpFault(forward, path, signal)).catch(
    () => 'gets no answer',
  );
  return fault && `its health check on port ${port} ${fault}`;
}

/** Checks a guest until told to stop, and says when its condition changes. */
export async function keepChecking(
  check: HealthCheck,
  target: { readonly forward: Forward; readonly folder: string; readonly guest: VmState['guest'] },
  signal: AbortSignal,
  changed: (condition: Pick<VmState, 'guest' | 'detail'>) => void,
): Promise<void> {
  let { guest } = target;
  let said: string | null | undefined;
  for (let misses = 0; ;) {
    const fault = await faultOf(check, target.forward, target.folder);
    if (signal.aborted) return;
    misses = fault === null ? 0 : misses + 1;
    if (fault === null) guest = 'up';
    else if (guest === 'up' && misses >= check.unhealthyAfter) guest = 'down';
    const detail = guest === 'up' ? null : fault;
    if (detail !== said) changed({ guest, detail: (said = detail) });
    const waitMs = guest === 'booting' ? Math.min(BOOTING_INTERVAL_MS, check.intervalMs) : check.intervalMs;
    if (!(await setTimeout(waitMs, true, { signal }).catch(() => false))) return;
  }
}
