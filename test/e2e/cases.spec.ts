import { brokenPromises } from '@billet/rehearsal';
import { CASES } from '../cases';
import { LocalCluster } from '../support/local-cluster';

describe.each(Object.entries(CASES))('%s, through the CLI', (_, cases) => {
  it.concurrent.each(cases.map((one) => [one.name, one] as const))('%s', async (_name, { fleet, config, run }) => {
    const cluster = await LocalCluster.simulating(fleet, config);
    try {
      await run(cluster);
      expect(brokenPromises(await cluster.evidence())).toEqual([]);
    } finally {
      await cluster.close();
    }
  });
});
