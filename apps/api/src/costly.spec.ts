import { EventEmitter } from 'node:events';
import { LIMITS } from '@billet/contracts';
import { CostlyRequests } from './costly';

it('runs two at a time, refuses past its limit, and does no work for a caller who has left', async () => {
  const costly = new CostlyRequests();
  let release = () => {};
  const held = new Promise<void>((resolve) => (release = resolve));
  const started: number[] = [];
  const sockets = Array.from({ length: 2 + LIMITS.waitingRehearsals }, () =>
    Object.assign(new EventEmitter(), { destroyed: false }),
  );
  const ask = (socket: object, n: number) =>
    costly.inTurn({ request: { socket } } as never, () => (started.push(n), held));
  const answers = sockets.map(ask);
  expect(() => ask({}, -1)).toThrow('the limit');
  await new Promise(setImmediate);
  expect(started).toEqual([0, 1]);
  for (const socket of sockets.slice(2, -1)) socket.destroyed = true;
  release();
  await Promise.all(answers);
  expect(started).toEqual([0, 1, sockets.length - 1]);
});

it('calls the work off when its caller leaves', async () => {
  const socket = new EventEmitter();
  const answer = new CostlyRequests().inTurn({ request: { socket } } as never, async (left) => {
    socket.emit('close');
    left.throwIfAborted();
    return 'went on';
  });
  expect(await answer).toBeNull();
});
