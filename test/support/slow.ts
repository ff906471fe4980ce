/** Set by `npm run test:all`. */
export const ALL_TESTS = process.env.ALL_TESTS === '1';

/** A test that does not fit into the twenty minutes of `npm test`. */
export const slow = (name: string, test: () => Promise<unknown>, ms?: number) => {
  if (ALL_TESTS) it(name, test, ms);
};
