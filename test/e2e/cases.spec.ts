import { brokenPromises } from '../checker';
import { CASES } from '../cases';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { ALL_TESTS } from '../support/slow';

/* Every case runs on the virtual clock. Through the CLI, `npm test` has time for one in 25. */

it.each(
  Object.values(CASES)
    .flat()
    .filter((_, n) => ALL_TESTS || n % 72 === 0)
    .map((one) => [one.name, one] as const),
)('%s', async (_, { fleet, config, run }) => {
  const cluster = await EmbeddedCluster.simulating(fleet, config);
  try {
    await run(cluster);
    expect(brokenPromises(await cluster.evidence())).toEqual([]);
  } finally {
    await cluster.close();
  }
});
