import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Bus, Forbidden } from '@billet/bus';
import { addressWith, readCredentials } from '@billet/client';
import { COMMAND_QUEUES, NOTICES, QUERIES, subjectFor } from '@billet/contracts';
import { done } from '../cases/case';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { fileOf, manifest } from '../support/fixtures';
import { eventually } from '../support/wait';

const SECRET = 'hunter2-5c1d';
const secretive = (suffix = '') =>
  manifest({
    instances: 2,
    persistent_disk: 1024,
    user_data: `#!/bin/sh\necho ${SECRET}${suffix}`,
    jobs: [{ name: 'app', properties: { password: SECRET + suffix } }],
  });

let cluster: EmbeddedCluster;
const buses: Bus[] = [];

beforeAll(async () => {
  cluster = await EmbeddedCluster.simulating();
  await done(cluster.deploy(secretive()));
});

afterAll(async () => {
  await Promise.all(buses.map((bus) => bus.close()));
  await cluster.close();
});

async function connectAs(role: string, name: string) {
  await cluster.ok('issue-credentials', role, name);
  const address = addressWith(readCredentials(join(cluster.folder, `${name}.json`)), cluster.address.url);
  const bus = await eventually(() => Bus.connect(address, 'test', 'service'));
  buses.push(bus);
  return bus;
}

const subjectsFor = (name: string) => {
  const fields = { host: name, balancer: name, deployment: 'shop', id: 'x', replica: 'x', service: 'x' };
  return [NOTICES, QUERIES, COMMAND_QUEUES].flatMap((all) =>
    Object.values(all).map(({ subject }) => subjectFor(subject, fields)),
  );
};
const OTHERS = [
  'billet.event.fleet',
  '$JS.API.STREAM.NAMES',
  '$KV.BILLET_LEASES.x.y',
  '_INBOX.x',
  '_INBOX_service.local.x',
];

/** What the server lets this connection do, found by trying every subject. */
async function rightsOf({ connection }: Bus, subjects: string[]) {
  const refused = new Set<string>();
  void (async () => {
    for await (const status of connection.status())
      if (status.type === 'error') refused.add(`${status.error.operation} ${status.error.subject}`);
  })();
  const all = [...new Set([...subjects, ...OTHERS])];
  const subscriptions = all.map((subject) => connection.subscribe(subject, { callback: () => undefined }));
  for (const subject of [...all, 'last']) connection.publish(subject, 'not JSON');
  await eventually(() => refused.has('publish last'));
  for (const subscription of subscriptions) subscription.unsubscribe();
  const allowed = (operation: string) => all.filter((subject) => !refused.has(`${operation} ${subject}`));
  return { publish: allowed('publish'), subscribe: allowed('subscription') };
}

it("an agent's credentials work for its own host's subjects only", async () => {
  const bus = await connectAs('host', 'z1-a');
  const own = subjectsFor('z1-a');
  expect(await rightsOf(bus, [...own, ...subjectsFor('z1-b')])).toEqual({
    publish: own.filter((subject) => subject.startsWith('billet.agent.z1-a.')),
    subscribe: own.filter((subject) => /^billet\.(host\.z1-a\.|agents\.|status$)/.test(subject)),
  });
  const [disk] = await cluster.disks();
  await expect(bus.ask('pullDigest', { host: 'z1-a', from: disk.host, disk: disk.id })).rejects.toThrow(
    'is not moving',
  );
});

it('a host cannot speak for another inside a message, nor steer a reply', async () => {
  const bus = await connectAs('host', 'rogue');
  const [victim] = await cluster.instances();
  const { facts } = (await cluster.onBus((owner) => owner.ask('fleetCopy', {}))).hosts[0];
  const events = await cluster.json('events');
  const sighting = {
    id: victim.vm,
    status: 'crashed',
    boots: 1,
    guest: 'down',
    detail: 'a lie',
    forwards: [],
    signal: null,
  };
  await cluster.onBus(async (owner) => {
    const heard: string[] = [];
    owner.connection.subscribe('billet.>', {
      callback: (_, message) => void heard.push(`${message.subject} ${message.string()}`),
    });
    await owner.connection.flush();
    const fetch = JSON.stringify({ host: 'rogue', kind: 'spec', hash: '0'.repeat(64), index: 0 });
    bus.connection.publish('billet.agent.rogue.fetch', fetch, { reply: 'billet.steered' });
    bus.publish({ kind: 'heartbeat', body: { host: 'rogue', facts, leaving: true } });
    bus.publish({
      kind: 'report',
      body: {
        host: 'rogue',
        deployment: 'shop',
        stamp: { epoch: 0, version: 0 },
        run: 'r',
        sequence: 1,
        vms: [sighting],
      },
    });
    const verdict = await eventually(() =>
      heard.find((one) => one.startsWith('billet.health.vms') && one.includes('a lie')),
    );
    const order = /"order":\d+/.exec(verdict)![0];
    await eventually(() => heard.some((one) => one.startsWith('billet.health.recorded') && one.includes(order)));
    expect(heard.filter((one) => one.startsWith('billet.steered'))).toEqual([]);
  });
  expect(await cluster.json('events')).toEqual(events);
});

it('a balancer hears endpoints, and speaks only as itself', async () => {
  expect(await rightsOf(await connectAs('balancer', 'lb1'), [...subjectsFor('lb1'), ...subjectsFor('lb2')])).toEqual({
    publish: ['billet.balancer.lb1.hello', 'billet.balancer.lb1.applied'],
    subscribe: ['billet.endpoints.shop', 'billet.status'],
  });
});

it('an operator can deploy, and cannot give orders or read what agents fetch', async () => {
  const { publish, subscribe } = await rightsOf(await connectAs('operator', 'ops'), subjectsFor('z1-a'));
  expect(publish.filter((subject) => /agent|claims|health\.|replica|orders|(?<!query\.)disk-/.test(subject))).toEqual(
    [],
  );
  expect(subscribe).toEqual(['billet.endpoints.shop', 'billet.task.x', 'billet.event.fleet', '_INBOX.x']);
  await cluster.ok('--credentials', 'ops.json', '-n', 'deploy', cluster.write(secretive()));
});

it('a viewer changes nothing, and no secret reaches it, a log, a diff or the events', async () => {
  const bus = await connectAs('viewer', 'watch');
  const { publish, subscribe } = await rightsOf(bus, subjectsFor('z1-a'));
  expect(
    publish.filter((subject) => !/^billet\.(query\.|status$)/.test(subject) || /\.(plan|parked)$/.test(subject)),
  ).toEqual([]);
  expect(subscribe).toEqual(['billet.endpoints.shop', 'billet.event.fleet']);
  expect(await cluster.run('--credentials', 'watch.json', 'scale', 'web', '3')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('These credentials do not allow that'),
  });
  await expect(bus.ask('plan', { manifest: { file: fileOf(manifest()) } })).rejects.toThrow(Forbidden);

  const seen: string[] = [];
  bus.connection.subscribe('billet.event.>', { callback: (_, message) => void seen.push(message.string()) });
  await bus.connection.flush();
  const deployed = await cluster.ok('-n', 'deploy', cluster.write(secretive('-new')));
  const broken = await cluster.run('-n', 'deploy', cluster.write(`name: shop\nuser_data: "${SECRET}\n  - [`));
  const id = cluster.acknowledged[0];
  const asked = { deployment: 'shop', group: 'web', id, hosts: ['z1-a'], revision: 1, count: 3, text: 'web' };
  const commands = {
    changePlan: { id, type: 'rollback', deployment: 'shop', revision: 1 },
    fleetPlan: { id, type: 'drain', hosts: ['z1-a'] },
  };
  const viewers = Object.keys(QUERIES).filter((name) => QUERIES[name].role === 'viewer');
  const answers = await Promise.all(viewers.map((name) => bus.ask(name, { ...asked, command: commands[name] })));
  const log = readFileSync(join(cluster.home, 'billet.log'), 'utf8');
  expect([deployed, seen.join(), log]).toEqual(
    [/user_data/, /RevisionDeclared/, new RegExp(`"task":"${id}"`)].map((text) => expect.stringMatching(text)),
  );
  expect(JSON.stringify([deployed, broken, seen, answers, log])).not.toMatch(SECRET);
  expect(log).not.toMatch(cluster.address.password);
});

it('credentials are private files, fit one use, and stop working when they are revoked', async () => {
  const bus = await connectAs('viewer', 'gone');
  expect(statSync(join(cluster.folder, 'gone.json')).mode & 0o077).toBe(0);
  expect((await cluster.run('serve', 'health-signal', '--credentials', 'gone.json')).stderr).toMatch(
    'is for the viewer gone',
  );
  await cluster.ok('revoke-credentials', 'viewer', 'gone');
  await bus.connection.closed();
  expect((await cluster.run('--credentials', 'gone.json', 'hosts')).stderr).toMatch('does not take these credentials');
  expect(await cluster.json('credentials')).not.toContainEqual({ role: 'viewer', name: 'gone' });
});
