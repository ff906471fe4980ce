import { brokenPromises } from '@billet/rehearsal';
import type { Case } from '../../cases/case';
import { EmbeddedCluster } from '../../support/embedded-cluster';

/** Each set of cases has a test file of its own, so that they can run side by side. */
export function throughTheCli(cases: Case[]) {
  it.each(cases.map((one) => [one.name, one] as const))('%s', async (_, { fleet, config, run }) => {
    const cluster = await EmbeddedCluster.simulating(fleet, config);
    try {
      await run(cluster);
      expect(brokenPromises(await cluster.evidence())).toEqual([]);
    } finally {
      await cluster.close();
    }
  });
}
