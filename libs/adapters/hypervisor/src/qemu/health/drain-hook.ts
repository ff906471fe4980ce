import { setTimeout } from 'node:timers/promises';
import type { Forward } from '@billet/contracts';
import type { StopOptions } from '@billet/host';
import { forwardsOf } from '../network/user-network';
import { postToGuest } from './hooks';

type Hook = NonNullable<StopOptions['hook']>;

const SHORTEST_WAIT_MS = 1000;

/** Calls the hook once. Returns the time that the guest asks for, or null if it is ready to go. */
async function ask(forward: Forward, { path, reason }: Hook, leftMs: number): Promise<number | null> {
  const response = await postToGuest(forward, path, { reason, seconds_left: Math.floor(leftMs / 1000) }, leftMs);
  const seconds = response.headers['retry-after'];
  return seconds === undefined && response.statusCode !== 202
    ? null
    : Math.max(SHORTEST_WAIT_MS, Number(seconds) * 1000 || 0);
}

/** Tells the guest why it is going, and waits for as long as it asks, up to the hook's limit. A broken hook holds nothing up. */
export async function callDrainHook(folder: string, hook: Hook, running: () => boolean): Promise<void> {
  const deadline = Date.now() + hook.timeoutMs;
  const forward = (await forwardsOf(folder).catch(() => [])).find(({ guest }) => guest === hook.port);
  for (let askAt = 0; forward && running() && Date.now() < deadline; await setTimeout(50)) {
    if (Date.now() < askAt) continue;
    const waitMs = await ask(forward, hook, deadline - Date.now()).catch(() => null);
    if (waitMs === null) return;
    askAt = Date.now() + waitMs;
  }
}
