import { answerFrom } from '../../apps/cli/src/traffic';
import { done, refused } from '../cases/case';
import { group, manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { ServedCluster, servedGroup } from '../support/served';
import { fromGuest } from '../support/tiny-guest';
import { slow } from '../support/slow';
import { eventually } from '../support/wait';

/* Each test goes on from where the last one ended, which saves booting guests. */

let cluster: ServedCluster;

const web = (version: string, more: object = {}) => manifestOf([servedGroup(version, { instances: 2, ...more })]);
const BLUE_GREEN = { update: { strategy: 'blue-green' } };
const SINGLETON = { instances: 1, surge: true, disruption_budget: { min_available: 1 } };
const signalling = (outcome: string) => `#!/bin/sh\nwget -qO- ${outcome}`;
const URL = '"$(cat /run/billet/signal-url)';

beforeAll(async () => {
  cluster = await ServedCluster.start();
  await done(cluster.deploy(web('1')));
});

afterAll(() => cluster.close());

it('a rolling update loses no request', async () => {
  const { failures, answers } = await cluster.underLoad(() => done(cluster.deploy(web('2'))));
  expect([failures, answers]).toEqual([[], expect.arrayContaining(['1', 'slow 1', '2', 'slow 2'])]);
});

slow('a live migration on the user-mode network loses none, though its forwarded ports change', async () => {
  const before = (await cluster.instances())[0]!;
  const { failures, answers } = await cluster.underLoad(() =>
    done(cluster.change({ type: 'migrate', group: 'web', instance: '0' })),
  );
  const after = (await cluster.instances())[0]!;
  expect([failures, after.vm, await fromGuest(after)]).toEqual([[], before.vm, '2\n']);
  expect(after.host).not.toBe(before.host);
  expect(answers).toContain('slow 2');
});

slow("a failed update loses none, and shows the guest's reason and the end of its console", async () => {
  const user_data = signalling(`--post-data="no $(printf '\\033[2J')database" ${URL}/failure"`).replace(
    '\n',
    '\necho "migration 7 failed"\n',
  );
  const { failures, answers } = await cluster.underLoad(async () => {
    const { status, stderr } = await cluster.run('-n', 'deploy', cluster.write(web('bad', { user_data })));
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(
        /signalled failure: no \\u001b\[2Jdatabase[^]*Rolled back to revision 2[^]*\| migration 7 failed/,
      ),
    ]);
  });
  expect([failures, [...new Set(answers)].sort()]).toEqual([[], ['2', 'slow 2']]);
  expect(await cluster.ok('events')).not.toMatch('migration 7');
});

slow('a blue/green update loses none, and old and new do not take turns', async () => {
  const { failures, answers } = await cluster.underLoad(() => done(cluster.deploy(web('3', BLUE_GREEN))));
  const quick = answers.filter((answer) => !answer.startsWith('slow')).join('');
  expect([failures, quick]).toEqual([[], expect.stringMatching(/^2+3+$/)]);
});

slow('the same update does lose requests with draining turned off', async () => {
  const undrained = { ...BLUE_GREEN, instances: 1, load_balancer: { name: 'shop', port: 8080, drain_timeout: '0s' } };
  await done(cluster.deploy(web('3', undrained)));
  // So that one request is sure to be open when the old VM stops.
  const longest = answerFrom(`${cluster.backends.shop}cgi-bin/slow?600`).catch(String);
  await cluster.underLoad(() => done(cluster.deploy(web('4', undrained))));
  expect(await longest).toMatch('status 502');
});

slow(
  'a singleton is drained off its host, and then resized, with no request lost and never more than two VMs',
  async () => {
    await done(cluster.deploy(web('4', SINGLETON)));
    const [before] = await cluster.instances();
    let most = 0;
    const counter = setInterval(() => (most = Math.max(most, guestsUnder(cluster.folder).size)), 250);
    const { failures } = await cluster
      .underLoad(async () => {
        await done(cluster.maintain({ type: 'drain', hosts: [before!.host!] }));
        await done(cluster.change({ type: 'resize', group: 'web', vmType: 'medium' }));
      })
      .finally(() => clearInterval(counter));
    expect([failures, most]).toEqual([[], 2]);
    expect(await cluster.instances()).toMatchObject([
      { name: before!.name, vm_type: 'medium', host: expect.not.stringMatching(before!.host!) },
    ]);
  },
);

slow('a guest that burns CPU makes its group grow, and it shrinks after that stops', async () => {
  const autoscale = { min: 1, max: 2, target_cpu: '12%', shrink_after: '1s' };
  await done(cluster.deploy(web('4', { ...SINGLETON, vm_type: 'medium', autoscale })));
  const [first] = await cluster.instances();
  const states = async () => (await cluster.instances()).map(({ state }) => state).join();
  await fromGuest(first!, '/cgi-bin/burn?on');
  await eventually(async () => (await states()) === 'running,running', 200_000);
  await fromGuest(first!, '/cgi-bin/burn?off');
  await eventually(async () => (await states()) === 'running');
  expect(await cluster.ok('events')).toMatch(
    /to have 2 instances: CPU use is \d\d+% over 1 VM[^]*to have 1 instance: CPU use is \d% over 2 VMs/,
  );
});

slow(
  'a worker with no port updates on its signal alone, and one that stays silent times out and rolls back',
  async () => {
    const worker = (user_data: string, time: string) =>
      manifestOf([group({ user_data, surge: true, update: { wait_for_signal: time } })], { name: 'jobs' });
    const good = signalling(`${URL}/success"`);
    await done(cluster.deploy(worker(good, '4m')));
    await done(cluster.deploy(worker(`${good} # 2`, '4m')));
    const before = await cluster.instances('jobs');
    expect([before[0]!.forwards, await cluster.ok('-d', 'jobs', 'logs', 'web/0')]).toEqual([
      [],
      expect.stringMatching(/is up/),
    ]);
    await refused(cluster.deploy(worker('#!/bin/sh', '2s')), 'it has sent no signal', 'Rolled back to revision 2');
    expect(await cluster.instances('jobs')).toEqual(before);
  },
);
