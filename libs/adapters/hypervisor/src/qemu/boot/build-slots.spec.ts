import { BuildSlots } from './build-slots';

const never = () => new Promise<void>(() => undefined);

it('lets work past four builds that are hung', async () => {
  const slots = new BuildSlots(10);
  let done = false;
  for (let i = 0; i < 4; i++) void slots.run(never);
  await slots.run(async () => void (done = true));
  expect(done).toBe(true);
});

it('runs four at once, and never begins one that was abandoned while it waited', async () => {
  const slots = new BuildSlots(3_600_000);
  const finishers: (() => void)[] = [];
  const work = () => new Promise<void>((resolve) => finishers.push(resolve));
  const abandon = new AbortController();
  const running = Array.from({ length: 4 }, () => slots.run(work));
  const fifth = slots.run(work, abandon.signal);
  await new Promise(setImmediate);
  abandon.abort();
  await expect(fifth).rejects.toThrow('aborted');
  for (const finish of finishers) finish();
  await Promise.all(running);
  expect(finishers).toHaveLength(4);
});
