import { once } from 'node:events';
import { createServer } from 'node:http';
import type { HealthCheck } from '@billet/contracts';
import { keepChecking } from './health-check';

/** The number of the answer at which the guest's condition changed, each time that it did. */
async function changesOver(answers: string, check: Partial<HealthCheck>) {
  const over = new AbortController();
  const changes: string[] = [];
  let asked = 0;
  const server = createServer((_, response) => {
    if (asked === answers.length) over.abort();
    response.writeHead(answers[asked++] === '+' ? 200 : 500).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const forward = { guest: 80, address: '127.0.0.1', port: (server.address() as { port: number }).port };
  const whole = {
    port: 80,
    path: '/',
    intervalMs: 1,
    timeoutMs: 60_000,
    unhealthyAfter: 2,
    healthyAfter: 1,
    graceMs: 0,
    ...check,
  };
  let last = 'down';
  await keepChecking(whole, { forward, folder: '', guest: 'down', startedAt: Date.now() }, over.signal, ({ guest }) => {
    if (guest !== last) changes.push(`${asked} ${(last = guest)}`);
  });
  server.close();
  return changes.join(', ');
}

it.each([
  ['+-+--+', {}, '1 up, 5 down, 6 up'],
  ['++-+++-+', { healthyAfter: 3 }, '6 up'],
  ['+-----', { graceMs: 3_600_000 }, '1 up'],
])('answers of %s with %j are: %s', async (answers, check, changes) => {
  expect(await changesOver(answers, check)).toBe(changes);
});
