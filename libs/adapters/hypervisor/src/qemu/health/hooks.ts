import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Forward } from '@billet/contracts';
import { TO_GUEST } from '../network/user-network';

/** Posts JSON to one of a guest's hooks. Only the answer's status and headers count, so its body is not read. */
export async function postToGuest(
  { address, port }: Forward,
  path: string,
  json: object,
  forMs: number,
): Promise<IncomingMessage> {
  const body = JSON.stringify(json);
  const headers = { 'content-type': 'application/json', 'content-length': body.length };
  const call = request({
    host: address,
    port,
    path,
    method: 'POST',
    headers,
    ...TO_GUEST,
    signal: AbortSignal.timeout(forMs),
  });
  call.on('error', () => undefined).end(body);
  const [response] = (await once(call, 'response')) as [IncomingMessage];
  call.destroy();
  return response;
}
