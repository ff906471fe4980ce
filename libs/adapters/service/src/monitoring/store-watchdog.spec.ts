import { losesStore } from './store-watchdog';

/** One letter for each look. The store is seen by (b)oth or (n)either, or by the (o)ther alone, or that one is (s)ilent. */
function watch(looks: string) {
  let at = -1;
  const ask = async (_: string, { replica }: { replica: string }) => {
    if (replica === 'other' && looks[at] === 's') throw new Error('no answer');
    return { sees_store: replica === 'other' && looks[at] === 'o' };
  };
  const store = {
    get reachable() {
      return looks[at] === 'b';
    },
  };
  const replicas = { members: ['self', 'other'] };
  return losesStore({ store, replicas, bus: { ask } as never, isOver: () => ++at === looks.length }, 0);
}

it.each([
  ['only the other sees the store', 'bboooooooo', true],
  ['the store is down for both', 'bbonnnnnnnnnnnnnnnnoob', false],
  ['the other does not answer', 'bbssssssssssssssss', false],
  ['it loses the store twice, briefly', 'ooooooobooooooob', false],
])('is stranded or not, when %s', async (_, looks, storeLost) => {
  // Its own timer keeps no process alive.
  const alive = setInterval(() => undefined, 1000);
  expect(await watch(looks).finally(() => clearInterval(alive))).toBe(storeLost);
});
