/**
 * Searches for the last number that passes the test, going from `passes` toward `fails`. The two ends are not tested. A
 * right `guess` finds it in two tests, and a near one in a few more.
 */
export async function lastToPass(
  ends: { readonly passes: number; readonly fails: number },
  guess: number,
  test: (value: number) => Promise<boolean>,
): Promise<number> {
  let { passes, fails } = ends;
  const onward = Math.sign(fails - passes);
  let next = Math.min(Math.max(guess, Math.min(passes, fails) + 1), Math.max(passes, fails) - 1);
  for (let stride = 1; Math.abs(fails - passes) > 1; stride *= 2) {
    const passed = await test(next);
    if (passed) passes = next;
    else fails = next;
    const step = Math.min(stride, Math.floor(Math.abs(fails - passes) / 2));
    next += onward * (passed ? step : -step);
  }
  return passes;
}
