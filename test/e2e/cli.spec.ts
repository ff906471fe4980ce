import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { type Explanation, sha256, type TaskView } from '@billet/contracts';
import { openStore } from '@billet/event-store';
import { stringify } from 'yaml';
import { brokenPromises } from '../checker';
import { actions, done, during } from '../cases/case';
import { BILLET, Billet } from '../support/billet';
import { cloudConfig, fleet, group, manifest, manifestOf } from '../support/fixtures';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { LocalCluster } from '../support/local-cluster';
import { startMongo } from '../support/servers';
import { eventually } from '../support/wait';
import { slow } from '../support/slow';

describe('with no cluster', () => {
  const billet = new Billet();
  afterAll(() => billet.removeFolder());

  it('says so, and how to start one', async () => {
    const { status, stdout, stderr } = await billet.run('--json', 'instances');
    expect([status, JSON.parse(stdout).error]).toEqual([1, stderr.trim()]);
    expect(stderr).toMatch(/No cluster is running[^]*billet up/);
    expect(await billet.run('down')).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('No cluster is running'),
    });
  });

  it.each([
    [['frobnicate'], 'unknown command'],
    [['scale', 'web', '-1'], 'whole number'],
    [['-d', 'a.>', 'instances'], 'must be at most 128 letters'],
    [['-d', 'shop', 'instances', '-d', 'blog'], "'-d, --deployment <NAME>' may be given only once"],
    [['drain', 'a', '--timeout', '1s', '--timeout=2s'], 'only once'],
    [['delete-deployment'], '-d NAME'],
    [['deploy', 'absent.yml'], 'absent.yml: there is no such file'],
    [['serve', 'conductor'], 'needs --store'],
    [['upload-image', 'x', '--os', 'app'], '--version'],
    [['up', '--simulate', 'bad-fleet.yml'], 'bad-fleet.yml:2: hosts/h1/cpu is missing'],
    [['plan', 'utf16.yml'], 'utf16.yml: it is not UTF-8 text'],
  ])('exits with 2 for %j', async (args, words) => {
    billet.write('hosts:\n- {name: h1, az: z1, ram: 1, disk: 1}', 'bad-fleet.yml');
    billet.write(Buffer.from('\ufeffname: shop', 'utf16le'), 'utf16.yml');
    expect(await billet.run(...args)).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining(words) });
    expect(existsSync(billet.home)).toBe(false);
  });

  slow('has an example in the help of every command', async () => {
    const commands = [
      ...(await billet.ok('--help'))
        .split('Clusters:')[1]!
        .split('Examples:')[0]!
        .matchAll(/^ {2}([a-z-]+) /gm),
    ].map(([, name]) => name!);
    expect(commands).toEqual(expect.arrayContaining(['up', 'deploy', 'events']));
    for (const name of commands.filter((one) => one !== 'help'))
      expect(await billet.ok(name, '--help')).toMatch(new RegExp(`Examples?:\\n {2}billet .*${name}`));
  });

  it('interpolates with every kind of source', async () => {
    billet.env.APP_b = 'env';
    const ops = billet.write([{ type: 'replace', path: '/e?', value: '((e))' }]);
    const args = [
      'interpolate',
      billet.write('{a: ((a)), b: ((b)), c: ((c)), d: ((d))}'),
      '-o',
      ops,
      '-v',
      'a=1.10',
      '--vars-env',
      'APP',
      '-l',
      billet.write({ c: [1] }),
      '--var-file',
      `d=${billet.write('x: y')}`,
    ];
    expect(await billet.ok(...args)).toBe('a: 1.10\nb: env\nc:\n- 1\nd: "x: y"\ne: ((e))\n');
    expect(await billet.run(...args, '--var-errs')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('((e)) has no value'),
    });
  });
});

describe('with a cluster', () => {
  let cluster: EmbeddedCluster;
  beforeEach(async () => (cluster = await EmbeddedCluster.simulating()));
  afterEach(() => cluster.close());

  it('gives file, line and cause for a bad manifest, exits with 2, and stores no event', async () => {
    const events = await cluster.json('events');
    const good = stringify(manifest());
    for (const [from, to, message] of [
      ['azs:', 'azs: [', /^shop\.yml:\d+: this is not valid YAML/],
      ['- z1', '- z9', /^shop\.yml:10: .*unknown zone, z9/],
      ['small', 'tiny', /^shop\.yml:11: .*unknown VM type, tiny/],
      ['os: app', 'os: nope', /^shop\.yml:4: .*unknown image, nope\/1/],
      ['instances: 1', 'instances: -1', /^shop\.yml:8: .*whole number.*"-1"/],
    ] as const) {
      expect(await cluster.run('-n', 'deploy', cluster.write(good.replace(from, to), 'shop.yml'))).toEqual({
        status: 2,
        stdout: '',
        stderr: expect.stringMatching(message),
      });
    }
    await cluster.ok('plan', cluster.write(good));
    expect(await cluster.json('events')).toEqual(events);
  });

  it('asks before it deploys, and refuses a yes to a plan that is out of date', async () => {
    await done(cluster.deploy(manifest({ persistent_disk: 1024, user_data: 'hunter2' })));
    const file = cluster.write(manifest({ user_data: 'hunter3' }));
    expect(await cluster.run('deploy', file)).toMatchObject({ status: 1, stderr: expect.stringContaining('Add -n') });

    const answer = async (meanwhile: () => Promise<unknown>) => {
      const { child, output, ended } = cluster.start('deploy', file);
      await eventually(() => output.stderr.includes('Deploy? [y/N]'));
      await meanwhile();
      child.stdin.end('y\n');
      return ended;
    };
    const stale = await answer(() => done(cluster.change({ type: 'scale', group: 'web', count: 2 })));
    expect(stale).toMatchObject({ status: 1, stderr: expect.stringContaining('has changed since the plan was made') });
    expect(stale.stdout).toMatch(
      /\+ {3}user_data: <redacted>[^]*replace +web\/0[^]*Peak room[^]*!! DISK WILL BE ORPHANED/,
    );
    const fresh = await answer(async () => undefined);
    expect(fresh.status).toBe(0);
    expect(
      [
        stale.stdout,
        fresh.stdout,
        await cluster.ok('--json', 'events'),
        readFileSync(join(cluster.home, 'billet.log'), 'utf8'),
      ].join(),
    ).not.toMatch('hunter');
  });

  it('detaches on Ctrl-C, and says how to follow the task again', async () => {
    const waitsAnHour = manifest({ update: { update_watch_time: '3600000-7200000' } });
    const { child, output, ended } = cluster.start('-n', 'deploy', cluster.write(waitsAnHour));
    await eventually(() => output.stdout.includes('placed on'));
    child.kill('SIGINT');
    const { status, stderr } = await ended;
    const [, id] = /Follow it again with: billet task (\w+)/.exec(stderr)!;
    expect([status, (await cluster.json<TaskView[]>('tasks'))[0]]).toMatchObject([130, { id, state: 'running' }]);

    const again = cluster.start('task', id!);
    await eventually(() => again.output.stdout.includes('placed on'));
    await done(cluster.change({ type: 'delete-deployment' }));
    expect(await again.ended).toMatchObject({ status: 1, stderr: expect.stringContaining('took over') });
  });

  slow('shows live progress on a terminal, and plain lines in a pipe', async () => {
    const slow = (version: string) =>
      cluster.write(
        manifest({ update: { update_watch_time: '1500-60000', canary_watch_time: '1500-60000' } }, version),
      );
    expect(await cluster.ok('-n', 'deploy', slow('1'))).not.toMatch(/\p{Cc}(?<!\n)/u);
    const env = { ...cluster.env, TERM: 'xterm', NODE: process.execPath, BILLET, FILE: slow('2') };
    const terminal = spawn(
      'script',
      ['-qec', 'stty cols 100 rows 30; "$NODE" "$BILLET" -n deploy "$FILE"', '/dev/null'],
      { cwd: cluster.folder, env },
    );
    expect(await text(terminal.stdout)).toMatch(/deploy shop: 1 instance to go[^]*done in/);
  });

  it('shows instances as they were, also after the deployment is gone', async () => {
    const ended = async (...args: string[]) => (await cluster.json<TaskView>('-n', ...args)).ended_at!;
    const at = (time: string) => cluster.json('-d', 'shop', 'instances', '--at', time);
    const first = await ended('deploy', cluster.write(manifest({ instances: 2 })));
    const then = await cluster.instances();
    const second = await ended('deploy', cluster.write(manifest({}, '2')));
    await ended('-d', 'shop', 'delete-deployment');
    expect([await at('2001-01-01'), await at(first), await at('0s ago')]).toEqual([[], then, []]);
    expect(await at(second)).toMatchObject([{ image: 'app/2', state: 'running' }]);
  });

  slow('explains a placement as it was made, and a group that is nowhere', async () => {
    await done(cluster.deploy(manifest({ instances: 2 })));
    const [first, second] = await cluster.json<Explanation[]>('explain', 'web');
    expect(first!.text).toMatch(/^web\/0 is on z1-a because its name sorts first[^]*AvailabilityZone ruled out 4/);
    expect(second!.choice).toMatchObject({
      decided_by: 'it had the fewest VMs of the same group',
      ranking: [
        { host: 'z1-b', same_group: 0 },
        { host: 'z1-a', same_group: 1, free_ram: 32256 },
      ],
    });
    await cluster.deploy(manifestOf([group({ instances: 2 }), group({ name: 'big', instances: 5, vm_type: '12g' })]));
    expect(await cluster.ok('explain', 'big')).toMatch(/Cannot place big\/4[^]*Ram ruled out 2[^]*For this one VM/);
    expect(await cluster.ok('hosts')).toMatch(/z1-a +z1 +up +simulated +1 +1\/64 \(2%\) +512\/32,768/);
  });

  it('uploads an image from a URL only if its checksum is right, and none that points at other files', async () => {
    const create = (...args: string[]) =>
      execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', ...args, '8M'], { cwd: cluster.folder });
    create('base.qcow2');
    create('-b', 'base.qcow2', '-F', 'qcow2', 'overlay.qcow2');
    const [bytes, overlay] = ['base.qcow2', 'overlay.qcow2'].map((name) =>
      readFileSync(join(cluster.folder, name)),
    ) as [Buffer, Buffer];
    const server = createServer(({ url }, response) =>
      url === '/base' ? response.end(bytes) : response.writeHead(404).end(),
    ).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const url = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
    const upload = (source: string, ...flags: string[]) =>
      cluster.run('upload-image', source, '--os', 'new', '--version', '1.10', ...flags);
    const refusal = (status: number, words: string) => ({ status, stderr: expect.stringContaining(words) });
    try {
      expect(await upload(`${url}/base`, '--sha256', '0'.repeat(64))).toMatchObject(
        refusal(2, `its checksum is ${sha256(bytes)}`),
      );
      expect(await upload(`${url}/absent?token=secret`)).toMatchObject(
        refusal(2, `${url}/absent: the server answered 404`),
      );
      expect(await upload('overlay.qcow2')).toMatchObject(refusal(2, 'overlay.qcow2: it has a backing file'));
      expect(await upload(`${url}/base`, '--sha256', sha256(bytes))).toMatchObject({ status: 0 });
    } finally {
      server.close();
    }
    expect(await upload('base.qcow2')).toMatchObject({ status: 0 });
    expect(await upload(cluster.write('other bytes'))).toMatchObject(refusal(1, 'already exists'));

    // The CLI's own check can be skipped by any NATS client. The scheduler's cannot.
    const rejection = await cluster.onBus(async (bus) => {
      await bus.ask('uploadChunk', { sha256: sha256(overlay), index: 0, data: overlay.toString('base64') });
      const answer = new Promise((resolve) => bus.subscribe('task', { id: 'sly' }, resolve));
      bus.connection.publish(
        'billet.command.fleet',
        JSON.stringify({
          id: 'sly',
          type: 'register-image',
          os: 'sly',
          version: '1',
          sha256: sha256(overlay),
          bytes: overlay.length,
        }),
      );
      return answer;
    });
    expect(rejection).toMatchObject({ state: 'rejected', error: expect.stringContaining('backing file') });
    expect((await cluster.json('images')).slice(fleet().images.length)).toMatchObject([
      { name: 'new/1.10', format: 'qcow2', virtual_size: 8, sha256: sha256(bytes) },
    ]);
  });
});

slow('shuts its guests down, keeps its state, and brings the same VMs back', async () => {
  const cluster = await LocalCluster.simulating();
  try {
    await done(cluster.deploy(manifest({ instances: 2, persistent_disk: 1024 })));
    const before = await cluster.instances();
    expect(
      ['cluster.json', 'events.db', 'nats/nats.conf'].map((file) => statSync(join(cluster.home, file)).mode & 0o077),
    ).toEqual([0, 0, 0]);
    expect(await cluster.ok('up', '--detach')).toMatch('already up');
    expect(actions(await during(cluster, () => cluster.ok('down')))).toBe('stop stop');
    await cluster.up();
    await eventually(
      async () =>
        cluster.journal().length === 10 && (await cluster.instances()).every(({ state }) => state === 'running'),
    );
    expect(await cluster.instances()).toEqual(before);
  } finally {
    await cluster.close();
  }
});

slow('runs in the foreground, on MongoDB when given its URL', async () => {
  const [mongo, cluster] = [await startMongo(), new LocalCluster()];
  const { child, output, ended } = cluster.start(
    'up',
    '--simulate',
    cluster.write(fleet()),
    '--mongodb',
    mongo.url('foreground'),
  );
  try {
    await eventually(() => output.stdout.includes('Ctrl-C stops it'));
    await done(cluster.configure(cloudConfig()));
    await done(cluster.deploy(manifest()));
    child.kill('SIGINT');
    expect([(await ended).status, actions(cluster.journal()), existsSync(cluster.store)]).toEqual([
      0,
      'start ready stop',
      false,
    ]);
    await cluster.up();
    expect(await cluster.json('deployments')).toMatchObject([{ name: 'shop', revision: 1 }]);
  } finally {
    await cluster.close();
    await mongo.stop();
  }
});

slow('deploys the simulated example as the docs do, and comes back from a checkpoint', async () => {
  const cluster = new LocalCluster();
  const example = (name: string) => resolve(`examples/simulated/${name}.yml`);
  try {
    await cluster.up('--simulate', example('fleet'));
    await cluster.ok('update-cloud-config', example('cloud-config'));
    expect(await cluster.run('-n', 'deploy', example('shop'))).toMatchObject({ status: 0, stderr: '' });
    await cluster.ok('scale', 'web', '1000');
    expect(await cluster.json('deployments')).toMatchObject([{ running: 1003 }]);

    await cluster.ok('down');
    const store = await openStore(cluster.store);
    expect(await store.keys('snapshot/deployment-').finally(() => store.close())).not.toEqual([]);
    await cluster.up();
    await cluster.ok('scale', 'web', '1001');
    await eventually(
      async () => (await cluster.instances()).filter(({ state }) => state === 'running').length === 1004,
    );
    expect(brokenPromises(await cluster.evidence())).toEqual([]);
  } finally {
    await cluster.close();
  }
});
