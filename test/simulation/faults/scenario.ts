import fc from 'fast-check';
import { fleet, host, ZONES } from '../../support/fixtures';

/* Random commands and faults together. One seed gives all of a run. */

export const LONGEST_PARTITION_MS = 50_000;

export const HOSTS = ZONES.flatMap((az) => ['a', 'b', 'c'].map((letter) => host(`${az}-${letter}`, az, { ram: 4096 })));
export const FLEET = fleet([...HOSTS, host('broken', 'z1', { ram: 8192, fail_create: 'no space left' })]);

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

const node = fc.constantFrom(
  'shop',
  'blog',
  'scheduler',
  'health-signal',
  ...HOSTS.slice(0, 4).map(({ name }) => name),
);
const writer = fc.constantFrom('shop', 'blog', 'scheduler');

const mishap = fc.oneof(
  fc.record({
    step: fc.constant('partition' as const),
    nodes: fc.array(node, { minLength: 1, maxLength: 3 }),
    forMs: fc.constantFrom(500, 5000, LONGEST_PARTITION_MS),
  }),
  fc.record({
    step: fc.constant('crash before publishing' as const),
    what: writer,
    events: fc.integer({ min: 1, max: 12 }),
  }),
  fc.record({ step: fc.constant('rival' as const), what: writer, forMs: fc.constantFrom(100, 1000, 3000) }),
  fc.record({ step: fc.constant('repeat a command' as const) }),
);

const scenario = fc.record({
  first: deploy,
  steps: fc.array(
    fc.tuple(fc.oneof({ weight: 4, arbitrary: step }, mishap), fc.constantFrom(0, 10, 50, 200, 1000, 5000, 45_000)),
    { minLength: 5, maxLength: 25 },
  ),
  loss: fc.constantFrom(0, 0.05, 0.25),
  chance: fc.integer({ min: 1, max: 2 ** 31 - 2 }),
  partitions: fc.boolean(),
  leaveDead: fc.boolean(),
});

export type Scenario = typeof scenario extends fc.Arbitrary<infer T> ? T : never;
export type Step = Scenario['steps'][number][0];

export const scenarioOf = (seed: number) => fc.sample(scenario, { seed, numRuns: 1, unbiased: true })[0];
