import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { type DrainHook, type Forward, messageOf } from '@billet/contracts';
import type { Guest } from '../guests/guest';
import { postToGuest } from '../health/hooks';
import { CHILD_ENV } from '../host/programs';
import { forwardsOf } from '../network/user-network';

/** Waits until its input ends, which it also does if the agent dies, and then posts the request until the guest agrees. */
const RELEASE = `
trap '' HUP INT TERM
read -r _
for try in $(seq 60); do
  printf %s "$1" | socat -t "$3" - "TCP:$2,shut-none" | head -n 1 | grep -q '^HTTP/[0-9.]* 2' && exit 0
  sleep 1
done
exit 1`;

/** Starts the process that will release the guest. Returns the function that has it do so, and says whether it did in time. */
async function prepareRelease(
  { address, port }: Forward,
  { path, timeoutMs }: DrainHook,
  snapshot: string,
): Promise<() => Promise<boolean>> {
  const body = JSON.stringify({ action: 'thaw', snapshot });
  const headers = ['Host: localhost', 'Content-Type: application/json', `Content-Length: ${body.length}`];
  const request = [`POST ${path} HTTP/1.0`, ...headers, '', body].join('\r\n');
  const args = ['-c', RELEASE, 'release', request, `${address}:${port}`, String(timeoutMs / 1000)];
  const child = spawn('sh', args, { env: CHILD_ENV, detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  await once(child, 'spawn');
  const released = once(child, 'exit').then(([status]) => status === 0);
  return () => {
    child.stdin.on('error', () => undefined).end();
    return Promise.race([released, setTimeout(timeoutMs, false, { ref: false })]);
  };
}

/** Asks the guest to flush its data and hold its writes, for as long as the work takes. It is released whatever happens. */
export async function whileFrozen<T>(
  guest: Guest,
  hook: DrainHook,
  snapshot: string,
  work: () => Promise<T>,
): Promise<T> {
  const forward = (await forwardsOf(guest.folder)).find((one) => one.guest === hook.port);
  if (!forward) throw new Error(`the port of its snapshot_hook, ${hook.port}, is not open yet`);
  const release = await prepareRelease(forward, hook, snapshot);
  const frozen = async (): Promise<T> => {
    const { statusCode = 0 } = await postToGuest(
      forward,
      hook.path,
      { action: 'freeze', snapshot },
      hook.timeoutMs,
    ).catch((error: unknown) => {
      const cause = (error as Error).name === 'AbortError' ? `within ${hook.timeoutMs} ms` : `(${messageOf(error)})`;
      throw new Error(`its snapshot_hook gave no answer ${cause}`);
    });
    if (statusCode < 200 || statusCode > 299) throw new Error(`its snapshot_hook answered ${statusCode}`);
    return work();
  };
  const result = await frozen().catch(async (error: unknown) => {
    await release();
    throw error;
  });
  if (!(await release()))
    throw new Error('its snapshot_hook has not confirmed the thaw, and is asked again for a minute');
  return result;
}
