import { Forbidden } from '@billet/bus';
import { audit, BilletClient } from '@billet/client';
import {
  COMMAND_QUEUES,
  COMMANDS,
  mayAsk,
  maySend,
  NOTICES,
  NotFound,
  ownPrefixOf,
  QUERIES,
  Refused,
  subjectFor,
} from '@billet/contracts';
import { hasBody, mayUse, paramsOf, ROUTES } from '@billet/routes';
import { EmbeddedCluster } from '../support/embedded-cluster';
import { cloudConfig, fileOf, fleet, group, manifestOf } from '../support/fixtures';
import { Caller } from '../support/http';
import { type Person, signUp } from '../support/teams';
import { eventually } from '../support/wait';
import { slowCases } from '../support/slow';

/* Every command, query and route, by each kind of sender. The requests are made from the schemas, so none can be left out. */

const CONFIG = cloudConfig({
  teams: [{ name: 'pay' }, { name: 'seek' }],
  quotas: [{ deployment: 'theirs', instances: 50 }],
});
const manifestFor = (name: string) => ({
  file: fileOf(
    manifestOf(
      [
        group({
          name: `${name}-db`,
          instances: 2,
          persistent_disk: 1024,
          user_data: `${name}-secret`,
          load_balancer: { name: `${name}-lb`, port: 80 },
        }),
      ],
      { name },
    ),
  ),
});

let cluster: EmbeddedCluster;
let owner: BilletClient;
const people: Record<string, Person> = {};
/** By deployment: a value for every field that a request can have, and what only its own team may learn. */
const targets: Record<string, { fields: Record<string, unknown>; secrets: string[] }> = {};
let ids = 0;

async function setUp(deployment: string, { bus }: Person) {
  const client = BilletClient.over(bus);
  const run = async (command: object) => {
    const task = await client.follow(await client.submit({ id: `${deployment}-task-${++ids}`, ...command } as never));
    expect(task.error).toBe(null);
    return task.id;
  };
  const name = `${deployment}-db`;
  const deployed = await run({ type: 'deploy', deployment, manifest: manifestFor(deployment) });
  await run({ type: 'scale', deployment, group: name, count: 1 });
  const disk = (await eventually(async () => (await bus.ask('disks', {})).find((one) => one.orphaned_at))).id;
  const fleetTask = await run({ type: 'snapshot-disk', disk });
  const [{ id: snapshot }] = await bus.ask('snapshots', {});
  const [{ vm, host, name: instance }] = await bus.ask('instances', {});
  const fields = {
    ...{
      deployment,
      group: name,
      instance: '0',
      disk,
      snapshot,
      source: snapshot,
      vm,
      host,
      id: deployed,
      task: fleetTask,
    },
    ...{
      manifest: manifestFor(deployment),
      config: { file: fileOf(CONFIG) },
      text: deployment,
      revision: 1,
      count: 1,
      vmType: 'small',
    },
    ...{
      way: 'ssh',
      balancer: 'lb',
      job: 'none',
      tunnel: 'none',
      data: '',
      index: 0,
      on: true,
      moves: [],
      vms: [vm],
      changes: [],
    },
    ...{
      os: 'none',
      version: '0',
      sha256: '0'.repeat(64),
      bytes: 1,
      az: 'none',
      size: 1,
      dataBytes: 0,
      number: 1,
      epoch: 0,
    },
    ...{ piece: { index: 0, data: '' }, hosts: ['none'] },
  };
  targets[deployment] = {
    fields,
    secrets: [deployment, name, `${deployment}-secret`, `${deployment}-lb`, disk, snapshot, vm!, instance],
  };
}

beforeAll(async () => {
  cluster = await EmbeddedCluster.simulating(fleet(), CONFIG);
  owner = await BilletClient.connect(cluster.address);
  for (const [role, name, team] of [
    ['operator', 'alice', 'pay'],
    ['viewer', 'vic', 'pay'],
    ['operator', 'sam', 'seek'],
    ['viewer', 'watch', null],
    ['operator', 'ops', null],
  ] as const)
    people[name] = await signUp(cluster, role, name, team);
  await Promise.all([setUp('ours', people.alice), setUp('theirs', people.sam)]);
});

afterAll(async () => {
  await Promise.all([owner.close(), ...Object.values(people).map(({ bus }) => bus.close())]);
  await cluster.close();
});

const OWN_FIELDS = {
  settleParked: { action: 'discard' },
  simulate: { action: 'healthy' },
  // A filter would hide what these give away.
  ...Object.fromEntries(
    ['deploymentEvents', 'fleetEvents', 'restoreEvents'].map((name) => [
      name,
      { instance: undefined, host: undefined, task: undefined },
    ]),
  ),
  'set-team': { team: 'pay' },
};

/** The request for a schema. It throws if the schema has a field that has no value above. */
function requestFor(name: string, { shape }: { shape: object }, target: string) {
  const { fields } = targets[target];
  const commands = {
    changePlan: { id: 'x', type: 'scale', deployment: target, group: fields.group, count: 2 },
    fleetPlan: { id: 'x', type: 'delete-disk', disk: fields.disk },
  };
  const all = { ...fields, command: commands[name], ...OWN_FIELDS[name] };
  const request = Object.fromEntries(
    Object.keys(shape).flatMap((key) => (all[key] === undefined ? [] : [[key, all[key]]])),
  );
  const lacking = Object.entries(shape).filter(
    ([key, schema]) => key !== 'type' && !schema.safeParse(request[key]).success,
  );
  expect({ name, lacking: lacking.map(([key]) => key) }).toEqual({ name, lacking: [] });
  return request;
}

/** The audit log repeats what a team's own members asked for and were refused. */
const withoutOwnAsks = (_: string, value) =>
  value?.outcome === 'refused' && value.team === people.alice.team ? undefined : value;

/** What an answer gives away of the other team's, beyond what the request itself had in it. */
const leaksIn = (answer: unknown, request: unknown = '') =>
  targets.theirs.secrets.filter(
    (one) => JSON.stringify(answer, withoutOwnAsks).includes(one) && !JSON.stringify(request).includes(one),
  );

const outcomeOf = (asked: Promise<unknown>) =>
  asked.then(
    (answer) => ({ answer, error: null }),
    (error) => ({ answer: error.message, error }),
  );

/** All that the other team has, to see that it has not changed. */
const theirs = async () => ({
  manifest: await owner.bus.ask('manifest', { deployment: 'theirs' }),
  tasks: await owner.tasks('theirs', 100),
  disks: await people.sam.bus.ask('disks', {}),
  snapshots: await people.sam.bus.ask('snapshots', {}),
});

const PEOPLES_QUERIES = Object.keys(QUERIES).filter(
  (name) => ['viewer', 'operator'].includes(QUERIES[name].role) && name !== 'status',
);
const NAMES_A_THING = ['deployment', 'manifest', 'command', 'vm', 'task', 'disk', 'snapshot', 'source'];
const namesAThing = (request: object) => NAMES_A_THING.some((key) => key in request);

it.each(['alice', 'vic', 'watch', 'ops'])(
  '%s gets the queries that the table allows, and nothing of another team',
  async (who) => {
    const person = people[who];
    for (const name of PEOPLES_QUERIES) {
      for (const target of person.team ? ['ours', 'theirs'] : ['theirs']) {
        const request = requestFor(name, QUERIES[name].body, target);
        const { answer, error } = await outcomeOf(person.bus.ask(name, request));
        expect({ name, forbidden: error instanceof Forbidden }).toEqual({ name, forbidden: !mayAsk(person, name) });
        if (!person.team || error instanceof Forbidden) continue;
        expect({ name, leaks: leaksIn(answer, request) }).toEqual({ name, leaks: [] });
        // A list of snapshots is empty for any name that has none. The others name things that the sample tasks did not make.
        const isRefused =
          error instanceof Refused ||
          (['snapshots', 'diskJobs'].includes(name) && target === 'theirs' && answer.length === 0);
        if (namesAThing(request) && !['tunnelOpen', 'exportChunk'].includes(name))
          expect({ name, target, isRefused }).toEqual({ name, target, isRefused: target === 'theirs' });
      }
    }
  },
);

it("a list of everything, and a task by its id alone, has only what is the team's", async () => {
  const lists = PEOPLES_QUERIES.filter(
    (name) => mayAsk(people.vic, name) && QUERIES[name].body.safeParse({ text: 'db' }).success,
  );
  const ask = (who: string) =>
    Promise.all(
      lists.map((name) => people[who].bus.ask(name, { text: 'db', among: ['ours', 'theirs'], newest: true })),
    );
  const { id, task } = targets.theirs.fields;
  const byId = (who: string) =>
    Promise.all([people[who].bus.ask('deploymentTask', { id }), people[who].bus.ask('fleetTask', { id: task })]);

  expect(leaksIn(await ask('watch'))).toEqual(targets.theirs.secrets.filter((one) => !one.endsWith('secret')));
  expect(leaksIn(await ask('vic'))).toEqual([]);
  expect(JSON.stringify(await ask('vic'))).toContain(targets.ours.fields.vm);
  expect(await byId('vic')).toEqual([null, null]);
  expect(await byId('sam')).not.toContain(null);
});

it('no query between services is passed on', async () => {
  const { bus } = people.alice;
  const names = Object.keys(QUERIES).filter((name) => !PEOPLES_QUERIES.includes(name) && name !== 'status');
  const fields = { host: 'z1-a', replica: 'x' };
  for (const name of names) await expect(bus.ask(name, fields)).rejects.toThrow(Forbidden);
  await expect(bus.rollCall(false, 1000)).rejects.toThrow(Forbidden);
});

it.each(['alice', 'vic', 'watch'])(
  "%s can send no command on another team's things, and each refusal is audited",
  async (who) => {
    const person = people[who];
    const before = await theirs();
    const sent = [];
    for (const { type, schema } of COMMANDS) {
      const command = { ...requestFor(type, schema, 'theirs'), type, id: `refused-${++ids}`, actor: 'sam' };
      const { answer, error } = await outcomeOf(BilletClient.over(person.bus).submit(command));
      const expected = !maySend(person, type) ? Forbidden : type === 'deploy' ? Refused : NotFound;
      expect({ type, kind: error?.constructor, leaks: leaksIn(answer, command) }).toEqual({
        type,
        kind: expected,
        leaks: [],
      });
      sent.push({
        id: command.id,
        command: type,
        actor: who,
        claimed_actor: 'sam',
        proven: true,
        team: person.team,
        outcome: 'refused',
      });
    }
    expect(await theirs()).toEqual(before);
    expect(await audit(owner.bus, { deployment: null, actor: who, limit: sent.length })).toMatchObject(sent);
  },
);

it("a command on one's own deployment cannot bring in another team's disk or snapshot, or name another team", async () => {
  const client = BilletClient.over(people.alice.bus);
  const { disk, snapshot } = targets.theirs.fields;
  const on = { deployment: 'ours', group: 'ours-db', instance: '0' };
  for (const command of [
    { type: 'attach-disk', ...on, disk },
    { type: 'restore-disk', ...on, snapshot },
  ]) {
    await expect(client.submit({ id: `cross-${++ids}`, ...command })).rejects.toThrow(NotFound);
    await expect(people.alice.bus.ask('changePlan', { command: { id: 'x', ...command } })).rejects.toThrow(NotFound);
  }
  const deploy = (deployment: string, more = {}) =>
    client.submit({ id: `lie-${++ids}`, type: 'deploy', deployment, manifest: manifestFor(deployment), ...more });
  await expect(deploy('ours', { team: 'seek' })).rejects.toThrow(Forbidden);
  await expect(deploy('ours', { manifest: manifestFor('theirs') })).rejects.toThrow('is taken');
  // These would get the DNS names of another team, and the disks that belong to no deployment.
  for (const name of ['THEIRS', 'imported', 'unknown']) await expect(deploy(name)).rejects.toThrow('is taken');
  const reused = await outcomeOf(client.submit({ id: targets.theirs.fields.id, type: 'pause', deployment: 'ours' }));
  expect(reused.answer).toBe(`The id ${targets.theirs.fields.id} was already used for another command.`);
});

it("a team's credentials have only their own subjects, and are answered nowhere else", async () => {
  const { connection } = people.alice.bus;
  const fields = { host: 'z1-a', balancer: 'x', deployment: 'ours', id: 'x', replica: 'x', service: 'x' };
  const subjects = [
    ...[NOTICES, QUERIES, COMMAND_QUEUES].flatMap((all) =>
      Object.values(all).map(({ subject }) => subjectFor(subject, fields)),
    ),
    ...[
      'billet.event.deployment.ours',
      '$JS.API.STREAM.NAMES',
      '_INBOX.x',
      'billet.for.query.hosts',
      `${people.sam.credentials.inbox}.x`,
    ],
    ...[people.sam, { ...people.alice, team: null }, { ...people.alice, name: 'sam' }].map(
      (one) => `${ownPrefixOf(one)}.query.disks`,
    ),
  ];
  const refused = new Set<string>();
  void (async () => {
    for await (const status of connection.status())
      if (status.type === 'error') refused.add(`${status.error.operation} ${status.error.subject}`);
  })();
  for (const subject of subjects) connection.subscribe(subject, { callback: () => undefined });
  for (const subject of [...subjects, 'last']) connection.publish(subject, '{}');
  await eventually(() => refused.has('publish last'));
  expect(subjects.filter((one) => !refused.has(`publish ${one}`) || !refused.has(`subscription ${one}`))).toEqual([]);

  const steered: string[] = [];
  const inboxes = ['_INBOX.steered', `${people.sam.credentials.inbox}.steered`];
  for (const one of inboxes)
    owner.bus.connection.subscribe(one, { callback: (_, { subject }) => void steered.push(subject) });
  await owner.bus.connection.flush();
  for (const reply of inboxes) connection.publish(`${ownPrefixOf(people.alice)}.query.teams`, '{}', { reply });
  const lie = JSON.stringify({ id: 'lie', type: 'pause', deployment: 'theirs' });
  const inbox = people.alice.bus.newInbox();
  const reply = await connection.request(`${ownPrefixOf(people.alice)}.command.deployment.ours`, lie, {
    reply: inbox,
    noMux: true,
    timeout: 30_000,
  });
  expect(reply.json()).toMatchObject({ error: { code: 'malformed' } });
  await people.alice.bus.ask('teams', {});
  await owner.bus.connection.flush();
  expect(steered).toEqual([]);
});

it('an actor on the older subjects is only claimed, and a proof cannot be made up there', async () => {
  const { seed, inbox } = people.ops.credentials;
  const plain = await BilletClient.connect({ url: cluster.address.url, seed, inbox });
  const command = { type: 'healing', on: true, actor: 'sam' } as const;
  expect(await plain.submit({ ...command, id: 'claimed' })).not.toHaveProperty('proof');
  expect(await BilletClient.over(people.ops.bus).submit({ ...command, id: 'proven' })).toMatchObject({
    actor: 'ops',
    proof: { team: null, claimed: 'sam' },
  });
  expect(await audit(owner.bus, { deployment: null, limit: 2 })).toMatchObject([
    { id: 'claimed', actor: 'sam', proven: false },
    { id: 'proven', actor: 'ops', proven: true, claimed_actor: 'sam' },
  ]);

  const heard = owner.bus.connection.subscribe('billet.command.fleet', { max: 1 });
  await owner.bus.connection.flush();
  await BilletClient.over(people.ops.bus).submit({ ...command, id: 'overheard' });
  for await (const { headers } of heard)
    plain.bus.connection.publish('billet.command.fleet', JSON.stringify({ ...command, id: 'forged' }), { headers });
  expect(await eventually(async () => (await owner.bus.ask('parked', {}))[0])).toMatchObject({
    id: 'forged',
    reason: 'The proof of its sender is not valid.',
  });
  await plain.close();
});

it.each(slowCases(['alice', 'vic', 'watch']))('%s gets the same over HTTP', async (who) => {
  const person = people[who];
  const before = await theirs();
  for (const route of ROUTES.filter(({ action }) => action.name !== 'eventStream')) {
    const where = `${route.method} ${route.path}`;
    // A filter of events would hide what the route gives away.
    const shape = Object.entries(route.input.shape).filter(
      ([key]) => !route.path.startsWith('/events') || key === 'deployment',
    );
    const request = requestFor(route.action.type ?? route.action.name, { shape: Object.fromEntries(shape) }, 'theirs');
    const rest = Object.fromEntries(Object.entries(request).filter(([key]) => !paramsOf(route).includes(key)));
    const path = where.replace(/\{(\w+)\}/g, (_, key) => request[key]);
    const { status, body } = await (hasBody(route)
      ? person.http.call(path, rest)
      : person.http.call(`${path}?${new URLSearchParams(rest)}`));
    expect({ where, forbidden: status === 403, broken: status === 400 || status >= 500 }).toEqual({
      where,
      forbidden: !mayUse(person, route),
      broken: false,
    });
    if (!person.team) continue;
    expect({ where, leaks: leaksIn(body, request) }).toEqual({ where, leaks: [] });
    if (namesAThing(request) && !/interpolations|snapshots$|disk-jobs$|audit/.test(where))
      expect({ where, ok: status < 400 }).toEqual({ where, ok: false });
  }
  expect(await theirs()).toEqual(before);
});

it('over HTTP a team has its own deployments and events, and a token cannot shed its team or change its role', async () => {
  const { http } = people.alice;
  expect(await http.get('/deployments')).toMatchObject([{ name: 'ours', team: 'pay' }]);
  const { events } = await http.events('?from=start', (all) => all.some(({ type }) => type === 'GroupScaled'));
  expect([...new Set(events.map(({ stream }) => stream))]).toEqual(['deployment/ours']);
  expect((await http.events('?brief=true', (all) => all.length > 0)).events).toEqual([
    [['deployment/ours', expect.any(Number)]],
  ]);
  expect((await http.call('POST /deployments/ours/groups/ours-db/scale', { count: 1, actor: 'sam' })).status).toBe(400);
  expect((await http.call('POST /deployments/ours/groups/ours-db/scale?wait=60', { count: 1 })).body).toMatchObject({
    state: 'done',
    actor: 'alice',
    proof: { team: 'pay' },
  });
  const lies = [
    http.token!.replace('pay/', ''),
    http.token!.replace('pay/', 'seek/'),
    people.vic.http.token!.replace('viewer', 'operator'),
  ];
  for (const token of lies) expect((await new Caller(cluster.api, token).call('GET /session')).status).toBe(401);
  await people.vic.http.call('DELETE /deployments/ours');
  expect(await http.get('/audit?limit=1')).toMatchObject([
    { actor: 'vic', command: 'delete-deployment', deployment: 'ours', outcome: 'refused' },
  ]);
});

it("a team's operator can send every command of the table on what is the team's, as itself", async () => {
  const client = BilletClient.over(people.alice.bus);
  const last = ['delete-snapshot', 'delete-disk', 'delete-deployment'];
  const allowed = COMMANDS.filter(({ type }) => maySend(people.alice, type) && type !== 'cancel-disk-job');
  for (const { type, schema } of allowed.sort((a, b) => last.indexOf(a.type) - last.indexOf(b.type))) {
    // An instance that does not exist leaves the disks as they are for the commands that follow.
    const command = {
      ...requestFor(type, schema, 'ours'),
      ...('instance' in schema.shape && { instance: '9' }),
      type,
      id: `own-${++ids}`,
      actor: 'sam',
    };
    expect(await client.untilEnded(await client.submit(command))).toMatchObject({
      command: type,
      actor: 'alice',
      proof: { team: 'pay', claimed: 'sam' },
    });
  }
});
