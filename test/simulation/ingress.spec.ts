import { ipNumber } from '@billet/contracts';
import { done, during, refused } from '../cases/case';
import { cloudConfig, fleet, group, host, manifestOf } from '../support/fixtures';
import { World } from '../support/world';

const BRIDGED = cloudConfig({
  networks: [
    {
      name: 'default',
      subnets: [
        { az: 'z1', range: '10.1.0.0/24', gateway: '10.1.0.1', reserved: ['10.1.0.2-10.1.0.9'], bridge: 'br0' },
      ],
    },
  ],
});
const shop = (ingress?: object[], more: object = {}, version = '1') =>
  manifestOf([group({ name: 'db', instances: 2, ingress, ...more }), group({ surge: true })], { version });
const FROM_WEB = [{ port: 5432, from: 'web' }];

/** The ports that each of the database's hosts has been told to open. */
const ordered = (world: World) =>
  [...world.rehearsal.hosts.values()].flatMap(({ machine }) =>
    machine
      .inventory()
      .flatMap(({ id }) =>
        machine.planOf(id)?.group === 'db' ? [machine.planOf(id)!.launch.ingress?.rules[0]?.ports.join()] : [],
      ),
  );

it('rules are added, changed, rolled back and removed with no VM touched, and are on the hosts when the task ends', async () => {
  const world = await World.with(fleet(), BRIDGED);
  await done(world.deploy(shop()));
  const journal = await during(world, async () => {
    expect(await world.plan(shop(FROM_WEB))).toMatchObject({ steps: [], reconfigured: ['db/0', 'db/1'] });
    await done(world.deploy(shop(FROM_WEB)));
    expect(ordered(world)).toEqual(['5432,5432', '5432,5432']);
    await done(world.deploy(shop([{ port: '1-9', from: 'web' }])));
    expect(ordered(world)).toEqual(['1,9', '1,9']);
    await done(world.change({ type: 'rollback' }));
    expect(ordered(world)).toEqual(['5432,5432', '5432,5432']);
    await done(world.deploy(shop()));
    expect(ordered(world)).toEqual([undefined, undefined]);
  });
  expect(journal).toEqual([]);
});

it('a deploy fails if a host never confirms the rules, and goes on once it does', async () => {
  let isOld = true;
  const network = ({ kind, body }) => {
    if (isOld && (kind === 'report' || kind === 'reportChanges')) for (const vm of body.vms) delete vm.ingress;
    return [1];
  };
  const world = await World.with(fleet(), BRIDGED, { network });
  await done(world.deploy(shop()));
  const journal = await during(world, async () => {
    await refused(world.deploy(shop(FROM_WEB)), 'has not put the ingress rules of db/');
    await refused(world.change({ type: 'resume' }), 'has not put the ingress rules of db/');
    isOld = false;
    await done(world.change({ type: 'resume' }));
  });
  expect(journal).toEqual([]);
});

it('no guarded VM is placed on a host whose agent would ignore its rules', async () => {
  const world = await World.with(fleet([host('old', 'z1')]), BRIDGED);
  world.restoreHost('old', { ingress: undefined });
  world.until(() => !world.fleet.hosts.get('old')!.facts.ingress);
  await refused(world.deploy(shop(FROM_WEB)), 'the agent on old is too old to enforce ingress rules');
});

it("hosts hear a successor's address while the VM that it replaces still has the name", async () => {
  const heard: { members: object[]; others?: string[] }[] = [];
  const network = ({ kind, body }) => (
    kind === 'names' && heard.push(body.groups.find(({ name }) => name === 'web')),
    [1]
  );
  const world = await World.with(fleet(), BRIDGED, { network });
  await done(world.deploy(shop(FROM_WEB)));
  const [before] = (await world.instances()).at(-1)!.ips;
  await done(world.deploy(shop(FROM_WEB, {}, 'slow')));
  const [after] = (await world.instances()).at(-1)!.ips;
  world.pass(2000);
  expect(heard).toContainEqual(
    expect.objectContaining({ members: [expect.objectContaining({ ip: before })], others: [after] }),
  );
  expect(heard.at(-1)).toEqual({ name: 'web', members: [{ index: 0, ip: after, healthy: true }] });
});

it('a balancer may be wherever no guest can, unless the group says where it is', async () => {
  const world = await World.with(fleet(), BRIDGED);
  const balancersOf = (more: object) =>
    world.prepareDeploy(shop([], { load_balancer: { name: 'db', port: 80, ...more } })).spec.groups[0]!.launch.ingress!
      .balancers;
  expect(balancersOf({})).toEqual([
    [0, ipNumber('10.1.0.9')],
    [ipNumber('10.1.0.255'), 2 ** 32 - 1],
  ]);
  expect(balancersOf({ from: '10.6.0.2' })).toEqual([[ipNumber('10.6.0.2'), ipNumber('10.6.0.2')]]);
});

it.each([
  [{ port: 5432, from: 'wbe' }, 'names an unknown group, wbe'],
  [{ port: 5432, from: '10.9.0.0/33' }, 'must be a group, DEPLOYMENT/GROUP, or an IPv4'],
  [{ port: 5432, from: '10.9.0' }, 'must be a group, DEPLOYMENT/GROUP, or an IPv4'],
  [{ port: 5432, from: 'a; flush ruleset' }, 'must be a group'],
  [{ port: 5432 }, 'from is missing'],
  [{ port: 5432, from: [] }, 'must list at least one source'],
  [{ from: 'web' }, 'needs a port'],
  [{ port: '9-1', from: 'web' }, 'must be a port, or FIRST-LAST'],
  [{ protocol: 'icmp', port: 1, from: 'web' }, 'ICMP has no ports'],
])('the rule %j is refused', async (rule, words) => {
  const world = await World.with(fleet([host('h1', 'z1')]), BRIDGED);
  await refused(world.deploy(shop([rule])), /file\.yml:\d+: instance_groups\/db\/ingress/, words);
});
