import fc from 'fast-check';
import { lastToPass } from './bisection';

it('finds the edge from either side, in a number of tests that grows with the logarithm of the range', async () => {
  const number = fc.integer({ min: 0, max: 100_000 });
  await fc.assert(
    fc.asyncProperty(number, number, fc.constantFrom(1, -1), async (edge, guess, sign) => {
      let tests = 0;
      const passes = async (value: number) => ++tests > 0 && sign * value <= edge;
      expect(await lastToPass({ passes: -sign, fails: sign * 100_001 }, sign * guess, passes)).toBeCloseTo(sign * edge);
      expect(tests).toBeLessThanOrEqual(guess === edge ? 2 : 36);
    }),
    { seed: 1, examples: [[7, 7, 1]] },
  );
});
