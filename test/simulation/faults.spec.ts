import { brokenPromises } from '@billet/rehearsal';
import fc from 'fast-check';
import { cloudConfig, fleet, group, host, manifestOf, ZONES } from '../support/fixtures';
import { fence } from '../support/happenings';
import type { Change } from '../support/operator';
import { SimulatedBalancer } from '../support/simulated-balancer';
import { World } from '../support/world';

/* Random commands and faults together, on a network that loses, repeats and reorders. A failure prints its seed. */

const RUNS = Number(process.env.SIMULATION_RUNS ?? 150);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);
const LONGEST_DELAY_MS = 1500;
/** A crash can be missed until the next whole report, and that can be lost too. */
const BLIND_MS = 120_000;

const HOSTS = ZONES.flatMap((az) => ['a', 'b', 'c'].map((letter) => host(`${az}-${letter}`, az, { ram: 4096 })));
const FLEET = fleet([...HOSTS, host('broken', 'z1', { ram: 8192, fail_create: 'no space left' })]);

const deployments = fc.constantFrom('shop', 'blog');
const groups = fc.constantFrom('web', 'db');
const index = fc.nat(3).map(String);

const groupFields = fc.record(
  {
    instances: fc.nat(5),
    azs: fc.subarray(ZONES, { minLength: 1 }),
    vm_type: fc.constantFrom('small', 'small', 'medium'),
    surge: fc.boolean(),
    persistent_disk: fc.constantFrom(0, 1024, 2048),
    disruption_budget: fc.constantFrom({ min_available: '50%' }, { max_unavailable: 1 }, { min_available: 2 }),
    affinity_groups: fc.subarray(['apart', 'shy']),
    update: fc.record({
      max_in_flight: fc.integer({ min: 1, max: 3 }),
      move_disks: fc.boolean(),
      serial: fc.boolean(),
      strategy: fc.constantFrom('rolling', 'rolling', 'blue-green'),
      min_successful_percent: fc.constantFrom(100, 100, 50),
      canaries: fc.nat(1),
      on_failure: fc.constantFrom('rollback', 'rollback', 'pause'),
      wait_for_signal: fc.constantFrom(false, '30s'),
    }),
    load_balancer: fc.constant({ name: 'shop', port: 80, drain_timeout: '10s' }),
    fixed: fc.constant(true),
  },
  { requiredKeys: ['instances', 'azs'] },
);

const change = fc.oneof(
  fc.record({ type: fc.constant('scale'), group: groups, count: fc.nat(6) }),
  fc.record({ type: fc.constant('stop'), group: groups, instance: index, hard: fc.boolean() }),
  fc.record({ type: fc.constantFrom('start', 'recreate'), group: groups, instance: fc.option(index, { freq: 2 }) }),
  fc.record({ type: fc.constant('evict'), group: groups, instance: index, moveDisks: fc.boolean() }),
  fc.record({ type: fc.constantFrom('rollback', 'pause', 'resume', 'cancel') }),
);

const deploy = fc.record({
  step: fc.constant('deploy' as const),
  name: deployments,
  version: fc.constantFrom('1', '1', '2', '2', '3', 'failing', 'silent'),
  web: groupFields,
  db: fc.option(groupFields, { freq: 2 }),
});

const step = fc.oneof(
  { weight: 5, arbitrary: deploy },
  { weight: 5, arbitrary: fc.record({ step: fc.constant('change' as const), name: deployments, change }) },
  fc.record({
    step: fc.constant('change' as const),
    name: deployments,
    change: fc.constant({ type: 'delete-deployment' }),
  }),
  {
    weight: 3,
    arbitrary: fc.record({
      step: fc.constantFrom('drain' as const, 'drain' as const, 'uncordon' as const, 'consolidate' as const),
      host: fc.constantFrom(...HOSTS.map(({ name }) => name)),
      disks: fc.constantFrom(undefined, 'move' as const, 'in-place' as const),
    }),
  },
  fc.record({ step: fc.constant('attach' as const), name: deployments, group: groups, instance: index }),
  {
    weight: 3,
    arbitrary: fc.record({
      step: fc.constant('restart' as const),
      what: fc.constantFrom('shop', 'blog', 'scheduler', 'health-signal'),
    }),
  },
  {
    weight: 4,
    arbitrary: fc.record({
      step: fc.constantFrom(
        'restart agent' as const,
        'kill agent' as const,
        'crash vm' as const,
        'fence' as const,
        'forget' as const,
      ),
      host: fc.constantFrom(...HOSTS.map(({ name }) => name)),
    }),
  },
);

const scenario = fc.record({
  first: deploy,
  steps: fc.array(fc.tuple(step, fc.constantFrom(0, 10, 50, 200, 1000, 5000, 45_000)), { minLength: 5, maxLength: 25 }),
  loss: fc.constantFrom(0, 0.05, 0.25),
  chance: fc.integer({ min: 1, max: 2 ** 31 - 2 }),
  leaveDead: fc.boolean(),
});

type Scenario = typeof scenario extends fc.Arbitrary<infer T> ? T : never;
type Step = Scenario['steps'][number][0];

function groupFrom(name: string, { fixed, ...fields }: Scenario['first']['web']) {
  const first = name === 'web' ? 10 : 15;
  const ips = Array.from({ length: fields.instances }, (_, i) => `10.9.0.${first + i}`);
  const update = fixed || fields.persistent_disk ? { ...fields.update, strategy: 'rolling' } : fields.update;
  return group({ name, ...fields, update, ...(fixed ? { networks: [{ name: 'wide', static_ips: ips }] } : {}) });
}

function take(world: World, next: Step) {
  const exists = 'name' in next && world.state(next.name).exists;
  if (next.step === 'deploy') {
    const wanted = [groupFrom('web', next.web), ...(next.db ? [groupFrom('db', next.db)] : [])];
    world.send(world.deployIntent(manifestOf(wanted, { name: next.name, version: next.version })));
  } else if (next.step === 'change') {
    if (exists) world.send(world.changeIntent(next.change as Change, next.name));
  } else if (next.step === 'drain') {
    world.begin({ type: 'drain', hosts: [next.host], disks: next.disks, timeoutMs: 100_000 });
  } else if (next.step === 'uncordon') {
    world.begin({ type: 'uncordon', zone: next.host.slice(0, 2) });
  } else if (next.step === 'consolidate') {
    world.begin({ type: 'consolidate', timeoutMs: 100_000 });
  } else if (next.step === 'attach') {
    const disk = [...world.fleet.disks.values()].find(({ orphanedAt }) => orphanedAt !== null)?.id;
    if (exists && disk)
      world.send(
        world.changeIntent({ type: 'attach-disk', group: next.group, instance: next.instance, disk }, next.name),
      );
  } else if (next.step === 'restart') {
    if (next.what === 'scheduler') world.restartScheduler();
    else if (next.what === 'health-signal') world.restartHealthSignal();
    else world.restartConductor(next.what);
  } else {
    const target = world.rehearsal.hosts.get(next.host)!;
    if (next.step === 'restart agent') target.restartAgent();
    else if (next.step === 'kill agent') target.agent.kill();
    else if (next.step === 'fence' || next.step === 'forget') {
      // Whichever host is lost by now, since the one that was drawn seldom is.
      const name = [...world.fleet.writtenOff][0]?.name;
      if (!name || world.rehearsal.hosts.get(name)!.agent.running) return;
      fence(world, name);
      if (next.step === 'forget') world.runOnFleet({ type: 'forget-host', host: name });
    } else target.crashVm(target.machine.inventory()[0]?.id ?? '');
  }
}

async function play({ first, steps, loss, chance, leaveDead }: Scenario) {
  const random = () => (chance = (chance * 48271) % (2 ** 31 - 1)) / 2 ** 31;
  let faulty = false;
  const delay = () => Math.floor(random() < 0.1 ? random() * LONGEST_DELAY_MS : random() * 10);
  const network = () => (!faulty ? [1] : random() < loss ? [] : random() < 0.1 ? [delay(), delay()] : [delay()]);
  const config = cloudConfig({
    vm_types: [512, 1536].map((ram, i) => ({
      name: ['small', 'medium'][i],
      cloud_properties: { cpu: 1, ram, disk: 2048 },
    })),
  });
  const world = await World.with(FLEET, config, { network, blindMs: loss > 0 ? BLIND_MS : 2 * LONGEST_DELAY_MS });
  new SimulatedBalancer(world);
  take(world, first);
  world.pass(loss > 0 ? BLIND_MS + 1000 : 5000);

  faulty = true;
  for (const [next, thenMs] of steps) {
    take(world, next);
    world.pass(thenMs);
  }
  faulty = false;
  for (const name of ['shop', 'blog'])
    if (world.state(name).paused) world.send(world.changeIntent({ type: 'resume' }, name));
  for (const one of world.rehearsal.hosts.values()) if (!one.agent.running && !leaveDead) one.restartAgent();
  // Most are at rest long before their ten minutes are up.
  world.pass(BLIND_MS);
  if (brokenPromises(await world.evidence()).length === 0) return world;
  world.pass(600_000 - BLIND_MS);
  // An instance that cannot be healed is tried for ever. Judge it between two tries.
  const states = ['shop', 'blog'].map((name) => world.state(name));
  world.until(
    () =>
      states.every(({ instances }) =>
        [...instances.values()].every(
          ({ next, leaving }) => !next && leaving.every(({ parked, stranded }) => parked || stranded),
        ),
      ),
    60_000,
  );
  return world;
}

it('keeps all eight promises through random commands, crashes and a faulty network', async () => {
  const property = fc.asyncProperty(scenario, async (drawn) => {
    expect(brokenPromises(await (await play(drawn)).evidence())).toEqual([]);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS });
});
