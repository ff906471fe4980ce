import { once, setMaxListeners } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import type { Forward, HealthCheck } from '@billet/contracts';
import type { VmState } from '@billet/host';
import { guestAccepted, TO_GUEST } from '../network/user-network';

/** A guest that is still booting is asked more often, so that a rollout does not wait on the interval. */
const BOOTING_INTERVAL_MS = 250;
const PROBE_AGAIN_MS = 700;

async function httpFault({ address, port }: Forward, path: string, signal: AbortSignal): Promise<string | null> {
  const request = get({ host: address, port, path, signal, ...TO_GUEST });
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
      await setTimeout(100, null, { signal });
    }
    return null;
  } finally {
    socket.destroy();
  }
}

async function faultOf(
  { port, path }: HealthCheck,
  forward: Forward,
  folder: string,
  signal: AbortSignal,
): Promise<string | null> {
  // Refused, reset and timed out are one fault: telling them apart would only make a booting guest's verdict flap.
  const fault = await (path === null ? tcpFault(forward, folder, signal) : httpFault(forward, path, signal)).catch(
    () => 'gets no answer',
  );
  return fault && `its health check on port ${port} ${fault}`;
}

/** QEMU repeats a connection's first packet only after six seconds, so a guest that is booting is sent fresh ones meanwhile. */
async function probe(check: HealthCheck, forward: Forward, folder: string, booting: boolean): Promise<string | null> {
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const attempts = [
    setTimeout(check.timeoutMs, `its health check on port ${check.port} gets no answer`, over).catch(() => null),
  ] as Promise<string | null>[];
  for (;;) {
    attempts.push(faultOf(check, forward, folder, over.signal));
    const fault = await Promise.race([...attempts, ...(booting ? [setTimeout(PROBE_AGAIN_MS, undefined)] : [])]);
    if (fault === undefined) continue;
    over.abort();
    return fault;
  }
}

/** What is known of a guest when its checks begin. One that has `migrated` here was up, and has yet to pass here. */
export type KnownCondition = VmState['guest'] | 'migrated';

/** Checks a guest until told to stop, and says when its condition changes. */
export async function keepChecking(
  check: HealthCheck,
  target: {
    readonly forward: Forward;
    readonly folder: string;
    readonly guest: KnownCondition;
    readonly startedAt: number;
  },
  signal: AbortSignal,
  changed: (condition: Pick<VmState, 'guest' | 'detail'>) => void,
): Promise<void> {
  let unproven = target.guest === 'migrated';
  let guest = target.guest === 'migrated' ? 'up' : target.guest;
  let said: string | null | undefined;
  for (let misses = 0, passes = 0; ;) {
    const fault = await probe(check, target.forward, target.folder, guest === 'booting');
    if (signal.aborted) return;
    passes = fault === null ? passes + 1 : 0;
    misses = fault === null || Date.now() < target.startedAt + check.graceMs ? 0 : misses + 1;
    if (passes >= check.healthyAfter) guest = 'up';
    else if (guest === 'up' && misses >= check.unhealthyAfter) guest = 'down';
    const detail =
      guest === 'up' ? null : (fault ?? `its health check has not yet passed ${check.healthyAfter} times in a row`);
    unproven &&= fault !== null && guest === 'up';
    if (detail !== said && !unproven) changed({ guest, detail: (said = detail) });
    const waitMs =
      guest === 'booting' && passes === 0 ? Math.min(BOOTING_INTERVAL_MS, check.intervalMs) : check.intervalMs;
    if (!(await setTimeout(waitMs, true, { signal }).catch(() => false))) return;
  }
}
