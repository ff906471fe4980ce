import { brokenPromises } from '@billet/rehearsal';
import type { Case } from '../../cases/case';
import { LocalCluster } from '../../support/local-cluster';

/** Each set of cases has a test file of its own, so that they can run side by side. */
export function throughTheCli(cases: Case[]) {
  it.each(cases.map((one) => [one.name, one] as const))('%s', async (_, { fleet, config, run }) => {
    const cluster = await LocalCluster.simulating(fleet, config);
    try {
      await run(cluster);
      expect(brokenPromises(await cluster.evidence())).toEqual([]);
    } finally {
      await cluster.close();
    }
  });
}
