import { LocalCluster } from '../support/local-cluster';
import { guestsUnder } from '../support/separate-services';
import { fromGuest } from '../support/tiny-guest';
import { eventually } from '../support/wait';

it('the demo shows three guests answering, which go down and come back with the cluster', async () => {
  const cluster = new LocalCluster();
  try {
    const shown = await cluster.ok('demo');
    expect(
      [...shown.matchAll(/Hello from (\S+) at \S+, on (\S+) in (\S+)/g)].map((match) => match.slice(1).join(' ')),
    ).toEqual(['web-0 h1 z1', 'web-1 h2 z2', 'web-2 h3 z1']);
    const vms = [...guestsUnder(cluster.folder).keys()].sort();
    await cluster.ok('down');
    expect(guestsUnder(cluster.folder).size).toBe(0);

    await cluster.up();
    await eventually(async () =>
      (await Promise.all((await cluster.instances('hello')).map((one) => fromGuest(one)))).every((answer) =>
        answer.startsWith('Hello'),
      ),
    );
    expect([...guestsUnder(cluster.folder).keys()].sort()).toEqual(vms);
  } finally {
    await cluster.close();
  }
});
