import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { answerFrom } from '../../apps/cli/src/traffic';
import { LocalCluster } from '../support/local-cluster';
import { guestsUnder } from '../support/guest-processes';
import { CACHE } from '../support/paths';
import { eventually } from '../support/wait';

it('the demo rolls a good and a bad version with no failed request, and its guests go down and come back with the cluster', async () => {
  const cluster = new LocalCluster();
  try {
    const shown = await cluster.ok('demo');
    expect(
      [...shown.matchAll(/Hello from (\S+) at \S+, on (\S+) in (\S+)/g)].map((match) => match.slice(1).join(' ')),
    ).toEqual(['web-0 h1 z1', 'web-1 h2 z2', 'web-2 h3 z1']);
    expect(shown).toMatch(
      /now answers: Good day[^]*rolling back to revision 2[^]*still answers: Good day[^]*In all: [\d,]+ requests, 0 failed/,
    );
    expect(shown).toMatch(/The database was paused for \d+ ms: \d+ requests, 0 failed, 0 writes lost/);
    await cluster.ok('-n', '-d', 'ledger', 'delete-deployment');
    await cluster.ok('scale', 'web', '1');
    const vms = [...guestsUnder(cluster.folder).keys()].sort();
    await cluster.ok('down');
    expect(guestsUnder(cluster.folder).size).toBe(0);

    await cluster.up();
    expect(await eventually(() => answerFrom(cluster.backends.hello!))).toMatch('Good day from web-0');
    expect([...guestsUnder(cluster.folder).keys()].sort()).toEqual(vms);
  } finally {
    await cluster.close();
  }
});

it("the tutorial's commands keep a guest's data through an update, a drain and a refused deletion", async () => {
  const cluster = new LocalCluster();
  try {
    const blocks = Array.from(readFileSync('docs/tutorial.md', 'utf8').matchAll(/```sh\n(.*?)```/gs), ([, one]) => one);
    const env = { ...cluster.env, HOME: cluster.folder, XDG_CACHE_HOME: dirname(CACHE) };
    const { stdout } = await promisify(execFile)('bash', ['-e', '-c', blocks.join('\n')], { env });
    const pages = stdout.match(/(^version \d was here\n)+/gm)!.map((page) => page.match(/\d/g)!.join());
    expect(pages).toEqual(['1', '1,2', '1,2']);
    expect(stdout).toMatch('refused, as it should be');
  } finally {
    await cluster.close();
  }
});
