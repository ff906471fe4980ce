import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { deploymentCommandSchema, fleetCommandSchema, LIMITS } from '@billet/contracts';
import { ROUTES } from '@billet/routes';
import { Ajv2020 } from 'ajv/dist/2020';
import { done } from '../cases/case';
import { cloudConfig, fileOf, group, manifest, manifestOf } from '../support/fixtures';
import { Caller } from '../support/http';
import { LocalCluster } from '../support/local-cluster';
import { eventually } from '../support/wait';

const SECRET = 'hunter2-77e1';
const YAML = { 'content-type': 'application/yaml' };

let cluster: LocalCluster;
let operator: Caller;
let viewer: Caller;

async function callerAs(role: string, name: string) {
  const { token } = await cluster.json<{ token: string }>('issue-credentials', role, name);
  const caller = new Caller(cluster.api, token);
  await eventually(async () => (await caller.call('GET /session')).status === 200);
  return caller;
}

beforeAll(async () => {
  cluster = await LocalCluster.simulating();
  operator = new Caller(cluster.api, (await cluster.ok('token')).trim());
  viewer = await callerAs('viewer', 'night-shift');
  const web = { instances: 5, azs: ['z1', 'z2'], user_data: `echo ${SECRET}` };
  await done(cluster.deploy(manifest(web)));
  await done(cluster.deploy(manifest({ ...web, user_data: `echo ${SECRET}-2` })));
});

afterAll(() => cluster.close());

const named = (name: string, fields: object = {}, version = '1') => manifestOf([group(fields)], { name, version });
const PARAMS = { deployment: 'shop', group: 'web', instance: '0', revision: '2', host: 'z1-a', number: '1' };
const whereOf = ({ method, path }: (typeof ROUTES)[number], more: object = {}) =>
  `${method} ${path.replace(/\{(\w+)\}/g, (_, name: string) => Reflect.get({ ...PARAMS, ...more }, name) ?? 'x')}`;

it('has a route for every command', () => {
  const routed = ROUTES.flatMap(({ action }) => (action.kind === 'command' ? action.type : []));
  const all = [...deploymentCommandSchema.options, ...fleetCommandSchema.options].map(({ shape }) => shape.type.value);
  expect(all.filter((type) => !routed.includes(type))).toEqual(['register-image']);
});

it('answers every GET as its OpenAPI document says, and shows a viewer no secret', async () => {
  const document = JSON.parse(await (await fetch(`${cluster.api}/openapi.json`)).text());
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');
  const [{ host, vm }] = await cluster.instances();
  for (const route of ROUTES.filter(({ method, path }) => method === 'GET' && path !== '/events/stream')) {
    const where = whereOf(route, { id: cluster.acknowledged[1], host, vm }).replace('/search', '$&?text=web');
    const { status, body } = await (route.role === 'viewer' ? viewer : operator).call(where);
    const pointer = ['paths', `/v1${route.path}`, 'get', 'responses', '200', 'content', 'application/json', 'schema'];
    const valid = ajv.compile({
      $ref: `api#/${pointer.map((part) => encodeURIComponent(part.replaceAll('/', '~1'))).join('/')}`,
    });
    expect([where, status, valid(body), valid.errors, valid(7)]).toEqual([where, 200, true, null, false]);
    expect([where, JSON.stringify(body).includes(SECRET)]).toEqual([where, route.path.endsWith('/manifest')]);
  }
  expect((await viewer.call('GET /deployments/shop/manifest')).status).toBe(403);
  expect(await viewer.get('/deployments/shop/revisions/2/diff')).toContainEqual(
    expect.stringMatching(/^\+ .*user_data/),
  );
});

it('lets a viewer change nothing', async () => {
  const before = await viewer.get('/streams');
  const allowed = [];
  for (const route of ROUTES.filter(({ method }) => method !== 'GET'))
    if ((await viewer.call(whereOf(route), { count: 1 })).status !== 403) allowed.push(route);
  expect(allowed).toEqual(ROUTES.filter(({ action }) => action.kind === 'plan'));
  expect((await viewer.call('GET /deployments/shop/groups/web/instances/0/logs')).status).toBe(403);
  expect((await viewer.call('POST /deployments/shop/groups/web/scale/plan', { count: 7 })).body.steps).toHaveLength(2);
  expect(await viewer.get('/streams')).toEqual(before);
});

it('takes no token that claims another role or name, and drops one that is revoked, in mid-stream too', async () => {
  const leaver = await callerAs('operator', 'leaver');
  const seeds = [viewer, leaver].map(({ token }) => token!.split('.').at(-1));
  for (const forged of ['operator.night-shift', 'operator.other', 'viewer.leaver', 'viewer.other'].flatMap((claim) =>
    seeds.map((seed) => `${claim}.${seed}`),
  ))
    expect((await new Caller(cluster.api, forged).call('GET /hosts')).status).toBe(401);
  expect((await leaver.call('POST /uncordon', { zone: 'z3' })).body).toMatchObject({ actor: 'leaver', state: 'done' });
  const stream = await leaver.send('GET /events/stream');
  await cluster.ok('revoke-credentials', 'operator', 'leaver');
  await stream.text();
  expect((await leaver.call('GET /hosts')).status).toBe(401);
});

it('carries a command out once under one key, and refuses another under it', async () => {
  const deploy = (fields: object) =>
    operator.call('POST /deployments?wait=60', JSON.stringify(named('once', fields)), {
      ...YAML,
      'idempotency-key': '"a key/with spaces"',
    });
  const answers = await Promise.all([deploy({ instances: 2 }), deploy({ instances: 2 })]);
  expect(answers.map(({ status, body }) => [status, body.id])).toEqual(Array(2).fill([200, answers[0].body.id]));
  expect(await operator.get(answers[0].headers.location.slice(3))).toMatchObject({ task: { state: 'done' } });
  expect(await operator.get('/tasks?deployment=once')).toHaveLength(1);
  expect(await deploy({ instances: 3 })).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining('already used') },
  });
});

it('refuses a stale confirmation with the new plan, and carries out the confirmation of that one', async () => {
  await done(cluster.deploy(named('stale', { instances: 2, persistent_disk: 1024 })));
  const where = 'POST /deployments/stale/groups/web/scale';
  const { confirmation } = (await viewer.call(`${where}/plan`, { count: 3 })).body;
  await done(cluster.change({ type: 'scale', group: 'web', count: 4 }, 'stale'));
  const { status, body } = await operator.call(where, { count: 3, confirmation });
  expect([status, body]).toMatchObject([
    409,
    { failure: { stale: true }, plan: { steps: [{ action: 'delete' }], orphaned_disks: [{ instance: 'web/3' }] } },
  ]);
  expect(await cluster.instances('stale')).toHaveLength(4);
  const again = await operator.call(`${where}?wait=60`, { count: 3, confirmation: body.plan.confirmation });
  expect([again.status, (await cluster.instances('stale')).length]).toEqual([200, 3]);
  await done(cluster.change({ type: 'delete-deployment' }, 'stale'));
});

it('plans a deploy that reattaches orphans, and refuses it once one of them is gone', async () => {
  const file = JSON.stringify(named('again', { instances: 2, persistent_disk: 1024 }));
  const disks = async () => (await cluster.instances('again')).map(({ disk }) => disk);
  await operator.call('POST /deployments?wait=60', file, YAML);
  const [first, second] = await disks();
  await operator.call('DELETE /deployments/again?wait=60');
  const shown = (await operator.call('POST /plans?reattach=true', file, YAML)).body;
  expect(shown).toMatchObject({ attached_disks: [{ id: first }, { id: second }], empty_disks: [] });

  await operator.call(`DELETE /disks/${second}?wait=60`);
  const deploy = ({ confirmation }: { confirmation: string }) =>
    operator.call(`POST /deployments?wait=60&reattach=true&confirmation=${confirmation}`, file, YAML);
  const { status, body } = await deploy(shown);
  expect([status, body.plan]).toMatchObject([
    409,
    { attached_disks: [{ id: first }], empty_disks: [{ instance: 'web/1', orphan: null }] },
  ]);
  expect([(await deploy(body.plan)).status, (await disks())[0]]).toEqual([200, first]);
  await done(cluster.change({ type: 'delete-deployment' }, 'again'));
});

it('passes a simulated fault on to its host', async () => {
  await done(cluster.deploy(named('faulty', { heal: false })));
  const [{ host, vm }] = await cluster.instances('faulty');
  expect((await operator.call('POST /simulate', { action: 'crash', host, vm })).status).toBe(200);
  await eventually(() => cluster.journal().some((line) => line.action === 'crash' && line.vm === vm));
  await done(cluster.change({ type: 'delete-deployment' }, 'faulty'));
});

it('refuses an eviction with 429, Retry-After and the budget that blocks', async () => {
  await operator.call('POST /deployments?wait=60', {
    manifest: { file: fileOf(named('lone', { disruption_budget: { min_available: 1 } })) },
  });
  expect(await operator.call('POST /deployments/lone/groups/web/instances/0/evict')).toMatchObject({
    status: 429,
    headers: { 'retry-after': '3600', 'content-type': expect.stringContaining('application/problem+json') },
    body: { failure: { code: 'floor', setting: 'min_available: 1' } },
  });
  expect(
    (await operator.call('POST /deployments/lone/groups/web/instances/0/evict?wait=60', { force: true })).status,
  ).toBe(200);
});

it('pages a list with no skip and no repeat, while it changes', async () => {
  await operator.call('POST /deployments?wait=60', JSON.stringify(named('paged', { instances: 12 })), YAML);
  const seen = [];
  for (let next: string | undefined = '/deployments/paged/instances?limit=5'; next;) {
    const { body, headers } = await operator.call(`GET ${next}`);
    seen.push(...body.map(({ index }: { index: number }) => index));
    next = /^<\/v1(.*)>; rel="next"$/.exec(headers.link ?? '')?.[1];
    await operator.call('POST /deployments/paged/groups/web/scale?wait=60', { count: 13 });
  }
  expect(seen).toEqual([...Array(13).keys()]);
});

it('pages tasks, the newest first, wherever the first page ends', async () => {
  const all = await viewer.get('/tasks');
  for (let limit = 1; limit <= all.length; limit++)
    expect(await viewer.get(`/tasks?limit=${limit}`)).toEqual(all.slice(0, limit));
  const seen = [];
  for (let next: string | undefined = '/tasks?limit=2'; next;) {
    const { body, headers } = await viewer.call(`GET ${next}`);
    seen.push(...body);
    next = /^<\/v1(.*)>/.exec(headers.link ?? '')?.[1];
  }
  expect([seen[0].deployment, seen]).toEqual(['paged', all]);
});

it('resumes a stream of events from its last id, with no gap', async () => {
  const first = await viewer.events('?deployment=shop&from=start', ({ length }) => length === 7);
  const isOver = (events: { type: string }[]) => events.filter(({ type }) => type === 'TaskEnded').length === 3;
  const [rest] = await Promise.all([
    viewer.events('?deployment=shop', isOver, { 'last-event-id': first.id }),
    operator.call('POST /deployments/shop/groups/web/scale', { count: 6 }),
  ]);
  const stored = await viewer.get('/events?deployment=shop');
  expect([...first.events, ...rest.events]).toEqual(stored.slice(0, 7 + rest.events.length));
});

it('gives the fleet as it was, and a chart that follows what the hypervisors did', async () => {
  const [first, second] = await viewer.get('/deployments/shop/revisions');
  const vmsAt = async (time: string) =>
    (await viewer.get(`/fleet?at=${time}`)).deployments.flatMap(({ vms }: { vms: unknown[] }) => vms).length;
  expect([
    await vmsAt(String(Date.parse(first.time) - 1)),
    await vmsAt(new Date(Date.parse(second.time) - 1).toISOString()),
  ]).toEqual([0, 5]);
  expect((await viewer.get('/fleet?at=0')).hosts).toEqual([]);
  const [{ points }] = await viewer.get('/deployments/shop/health');
  const healthy = points
    .filter(({ at }: { at: number }) => at >= Date.parse(second.time))
    .map(({ healthy }: { healthy: number }) => healthy);
  expect([Math.min(...healthy), points.at(-1)]).toEqual([4, expect.objectContaining({ healthy: 6, wanted: 6 })]);
});

it('uploads and deletes an image, and sets the cloud config', async () => {
  const upload = (query = '') =>
    operator.call(`PUT /images/raw/1${query}`, new Uint8Array(2 ** 20).fill(0x55).fill(0xaa, 511, 512), {
      'content-type': 'application/octet-stream',
    });
  expect((await upload(`?sha256=${'0'.repeat(64)}`)).status).toBe(422);
  expect((await upload()).body).toMatchObject({ state: 'done' });
  expect((await operator.call('DELETE /images/raw/1')).body).toMatchObject({ state: 'done' });
  expect((await operator.call('PUT /cloud-config', JSON.stringify(cloudConfig()), YAML)).body).toMatchObject({
    state: 'done',
  });
});

it.each([
  ['GET /nothing', undefined, {}, 404, 'no such route'],
  ['GET /deployments/none', undefined, {}, 404, 'no deployment none'],
  ['GET /deployments/a%20%3E/instances', undefined, {}, 400, 'deployment'],
  ['GET /deployments/%E0', undefined, {}, 400, 'not a valid url'],
  ['GET /hosts?limit=0', undefined, {}, 400, 'limit'],
  ['GET /hosts?at=yesterday', undefined, {}, 400, 'a time such as'],
  ['GET /hosts?cursor=zz', undefined, {}, 400, 'cursor'],
  ['GET /hosts?limt=3', undefined, {}, 400, 'limt'],
  ['GET /tasks/none', undefined, {}, 404, 'no task none'],
  ['GET /events/stream?from=yesterday', undefined, {}, 400, 'neither'],
  ['POST /deployments/shop/groups/none/scale', { count: 1 }, {}, 404, 'no group none'],
  ['POST /deployments/none/groups/web/scale', { count: 1 }, {}, 404, 'no deployment none'],
  ['POST /deployments/none/rollback/plan', {}, {}, 404, 'no deployment none'],
  ['POST /deployments/shop/rollback', { revision: 99 }, {}, 404, 'no revision 99'],
  ['POST /deployments/shop/groups/web/stop', { instance: '99' }, {}, 404, 'no instance 99'],
  ['POST /deployments/shop/groups/none/resize', { vmType: '4g' }, {}, 404, 'no group none'],
  ['GET /deployments/shop/groups/web/explanations?instance=99', undefined, {}, 404, 'no instance web/99'],
  ['POST /drains', { hosts: ['none'] }, {}, 404, 'no host none'],
  ['POST /drains/plan', { hosts: ['none'] }, {}, 404, 'no host none'],
  ['POST /simulate', { action: 'host-off', host: 'none' }, {}, 404, 'no host none'],
  ['POST /deployments/shop/resume', {}, {}, 409, 'no rollout'],
  ['POST /deployments/shop/rollback', { confirmation: 'yes' }, {}, 400, "a plan's confirmation"],
  ['POST /deployments/shop/groups/web/scale', { count: -1 }, {}, 400, 'count'],
  ['POST /deployments/shop/groups/web/scale', { count: 1, actor: 'someone' }, {}, 400, 'actor'],
  ['POST /deployments/shop/groups/web/scale', { count: 1, deployment: 'lone' }, {}, 400, 'in the URL'],
  ['POST /deployments/shop/groups/web/scale', 'count=1', {}, 415, 'application/json'],
  ['POST /deployments', `{"${SECRET}`, { 'content-type': 'application/json' }, 400, 'not the JSON'],
  ['POST /deployments', JSON.stringify(manifest({ azs: ['z9'] }), null, 1), YAML, 422, 'manifest.yml:15: '],
  ['PUT /deployments/other', JSON.stringify(manifest()), YAML, 422, 'shop'],
])('%s with a fault (%#) is a problem that names it', async (where, body, headers, status, detail) => {
  const answer = await operator.call(where, body, headers);
  expect(answer).toMatchObject({ status, body: { status, detail: expect.stringContaining(detail) } });
  expect(JSON.stringify(answer)).not.toContain(SECRET);
});

it('refuses a body that is too large before it is sent', async () => {
  const headers = { ...YAML, authorization: `Bearer ${operator.token}`, 'content-length': LIMITS.messageBytes + 1 };
  const sent = request(`${cluster.api}/v1/deployments`, { method: 'POST', headers });
  sent.flushHeaders();
  expect(await new Promise((resolve) => sent.once('response', ({ statusCode }) => resolve(statusCode)))).toBe(413);
  sent.destroy();
});

it('runs as a replica of its own, with TLS, and gives nothing to one without a token, and soon not even an answer', async () => {
  const pem = join(cluster.folder, 'api.pem');
  const subject = ['-subj', '/CN=api', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ed25519', '-nodes', '-keyout', pem, '-out', pem, ...subject], {
    stdio: 'ignore',
  });
  const replica = cluster.start('serve', 'api', '--http', '0', '--tls', pem);
  try {
    const url = await eventually(() => /https:\/\/[\d.:]+/.exec(replica.output.stderr)?.[0]);
    const ask = (where: string, token?: string, localAddress?: string) =>
      new Promise<[number?, string?, string?]>((resolve, reject) => {
        const [method, path] = where.split(' ');
        const headers = token ? { authorization: `Bearer ${token}` } : {};
        get(`${url}/v1${path}`, { method, headers, localAddress, ca: readFileSync(pem) }, (response) =>
          text(response).then((body) => resolve([response.statusCode, body, response.headers['retry-after']])),
        ).on('error', reject);
      });
    expect((await ask('GET /deployments', viewer.token!))[1]).toContain('shop');
    // There are more routes than one address may ask for without a token.
    const statuses = await Promise.all(
      ROUTES.map(async (route, at) => (await ask(whereOf(route), undefined, `127.0.0.${2 + (at % 4)}`))[0]),
    );
    expect(new Set(statuses)).toEqual(new Set([401]));
    const limited = await eventually(async () => {
      const guesses = await Promise.all(
        Array.from({ length: LIMITS.strangersRequests + 1 }, (_, guess) => ask('GET /hosts', `guess-${guess}`)),
      );
      return guesses.find(([status]) => status === 429);
    });
    expect(Number(limited[2])).toBeGreaterThan(0);
    expect((await ask('GET /hosts', viewer.token!))[0]).toBe(200);
    expect(replica.output.stderr + readFileSync(join(cluster.home, 'billet.log'), 'utf8')).not.toContain(
      viewer.token!.split('.').at(-1),
    );
  } finally {
    replica.child.kill();
    await replica.ended;
  }
});
