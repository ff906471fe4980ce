/** Set by `npm run test:all`. */
export const ALL_TESTS = process.env.ALL_TESTS === '1';

/** A test that does not fit into the twenty minutes of `npm test`. */
export const slow = (name: string, test: () => Promise<unknown>, ms?: number) => {
  if (ALL_TESTS) it(name, test, ms);
};

/** Cases that are alike and slow. `npm test` takes only the first `few`. */
export const slowCases = <T>(cases: readonly T[], few = 1) => cases.slice(0, ALL_TESTS ? undefined : few);

/** The runs of a slow property. `npm test` makes a third of them. */
export const slowRuns = (runs: number) => (ALL_TESTS ? runs : Math.ceil(runs / 3));
