import { brokenPromises } from '../checker';
import { CASES } from '../cases';
import { World } from '../support/world';

describe.each(Object.entries(CASES))('%s, on the pure cores', (_, cases) => {
  it.each(cases.map((one) => [one.name, one] as const))('%s', async (_name, { fleet, config, run }) => {
    const world = await World.with(fleet, config);
    await run(world);
    expect(brokenPromises(await world.evidence())).toEqual([]);
  });
});
