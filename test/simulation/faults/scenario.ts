import fc from 'fast-check';
import { ZONES } from '../../support/fixtures';
import type { Edit } from './drafts';
import type { Fault } from './faults';
import { DEPLOYMENTS, HOSTS } from './site';
import type { Command, Order } from './commands';

/* Random commands and faults together. One seed gives all of a run. */

export type Step = (Command | Fault) & { readonly thenMs?: number };

export interface Scenario {
  readonly steps: readonly Step[];
  /** The share of messages that is lost. Even at 0 they are delayed and repeated. Absent: the network is perfect. */
  readonly loss?: number;
  readonly chance: number;
  /** Hosts that are lost or hanging after the last step stay so. */
  readonly leaveDead?: boolean;
  readonly leavePaused?: boolean;
}

const { constant, constantFrom: oneOf } = fc;
const seldom = oneOf(undefined, undefined, undefined, true);
const either = oneOf(undefined, true);
const name = oneOf(...DEPLOYMENTS, 'shop', 'shop', 'shop', 'shop');
const group = oneOf(0, 0, 1);
const instance = fc.nat(5);
const writer = oneOf(...DEPLOYMENTS, 'shop', 'scheduler');

const setting = (edit: 'set' | 'set update', choices: Record<string, unknown[]>): fc.Arbitrary<Edit> =>
  fc.record({
    edit: constant(edit),
    group,
    fields: fc.oneof(...Object.entries(choices).map(([key, values]) => fc.record({ [key]: oneOf(...values) }))),
  });

const edits = (...kinds: Exclude<Edit['edit'], 'image' | 'set' | 'set update'>[]) =>
  fc.record({ edit: oneOf(...kinds), group });
const goodImage = fc.record({ edit: constant('image'), version: oneOf('1', '2', 'slow', 'slow', 'once') });
const badImage = fc.record({ edit: constant('image'), version: oneOf('failing', 'failing', 'silent') });
const image = fc.oneof(goodImage, goodImage, badImage);
const checkOf = (path: string) => ({ http: { port: 80, path }, interval: '1s' });
const check = setting('set', { health_check: [undefined, ...['/', '/health', '/typo'].map(checkOf)] });
const balancerOn = (port: number) => ({ name: 'shop', port, drain_timeout: '10s' });
const balancer = setting('set', { load_balancer: [balancerOn(80), balancerOn(80), balancerOn(8080), undefined] });
const blueGreen = setting('set update', { strategy: ['blue-green'] });
const shortWatch = constant<Edit>({
  edit: 'set update',
  group: 0,
  fields: { canary_watch_time: '1000-20000', update_watch_time: '0-20000' },
});
const disk = setting('set', { persistent_disk: [1024, 1024, 2048, 0] });
const protection = setting('set', { protect_disks: [true, true, false] });
const size = setting('set', {
  instances: [0, 1, 2, 2, 4, 5],
  azs: [['z1'], ['z2'], ['z1', 'z2'], ['z2', 'z3'], ZONES],
  vm_type: ['small', 'medium'],
});
const anySetting = fc.oneof(
  size,
  disk,
  setting('set', {
    surge: [true, true, false],
    disruption_budget: [{ min_available: '50%' }, { max_unavailable: 1 }, { min_available: 2 }, { min_available: 3 }],
    affinity_groups: [[], ['apart'], ['shy']],
    load_balancer: [balancerOn(80)],
    addresses: [undefined, 0],
    heal: [true, 'after-fence', false],
  }),
  setting('set update', {
    max_in_flight: [1, 2, 3],
    move_disks: [true, true, false],
    serial: [false],
    strategy: ['rolling', 'blue-green'],
    min_successful_percent: [100, 50],
    min_in_service: [1, 2],
    canaries: [0, 1],
    on_failure: ['rollback', 'pause', 'pause'],
    wait_for_signal: [false, '30s', '30s'],
  }),
);

const deploy = (...wanted: fc.Arbitrary<Edit>[]): fc.Arbitrary<Order> =>
  fc.record({
    step: constant('deploy'),
    name,
    edits: fc.tuple(fc.array(anySetting, { maxLength: 2 }), ...wanted).map((all) => all.flat()),
    force: seldom,
    reattach: seldom,
  });

const change = <Type extends string, Fields>(
  step: Type,
  fields: { [Key in keyof Fields]: fc.Arbitrary<Fields[Key]> },
) => fc.tuple(name, fc.record(fields)).map(([name, more]) => ({ step, name, ...(more as Fields) }));

const rollout = fc.oneof(deploy(image), deploy(image), deploy(blueGreen, image), deploy(size));
const scale = change('scale', { group, count: fc.nat(6), force: seldom });
const rollback = change('rollback', { revision: oneOf(undefined, undefined, 1, 2), force: seldom });
const stop = change('stop', { group, instance, hard: either, force: seldom });
const start = change('start', { group });
const recreate = change('recreate', { group, instance: oneOf(undefined, 0, 1), force: seldom, freshDisk: seldom });
const restart = change('restart VMs', { group, instance: oneOf(undefined, undefined, 0), hard: seldom, force: seldom });
const resize = change('resize', { group, vmType: oneOf('small', 'medium', 'medium'), force: seldom });
const resume = change('resume', { force: seldom });
const revert = change('deploy the manifest before', { force: seldom, reattach: either });
const drain = fc.record({
  step: constant('drain'),
  host: instance,
  wholeZone: seldom,
  disks: oneOf(undefined, 'move', 'in-place'),
  force: seldom,
});
const drainInPlace = fc.record({ step: constant('drain'), host: instance, disks: constant('in-place') });
const uncordon = fc.record({ step: constant('uncordon') });
const afflict = fc.record({
  step: oneOf('crash a VM', 'crash a VM', 'reboot a VM', 'make a VM unhealthy', 'make a VM unhealthy'),
  vm: fc.nat(9),
});
const lose = fc.record({ step: oneOf('power a host off', 'cut a host off', 'kill an agent'), host: instance });
const configure = (settings: fc.Arbitrary<object>) => fc.record({ step: constant('configure'), settings });
const quota = configure(fc.record({ quota: oneOf(undefined, 1, 2, 3, 5) }));
const ratio = configure(fc.record({ ratio: oneOf(undefined, 0.2, 0.4, 1) }));
const subnets = configure(fc.record({ subnets: oneOf(undefined, 'moved', 'reserved', 'no longer static') }));
const stopHealthSignal = fc.record({ step: constant('stop health-signal'), forMs: oneOf(0, 5000, 45_000, 45_000) });
const healing = (on: boolean) => constant<Command>({ step: 'healing', on });

const pauseMs = oneOf(undefined, 10, 200, 200, 1000, 1000, 5000, 45_000);

/** Steps that belong together, each of which leads to the next. */
const phrase = (...steps: fc.Arbitrary<Command | Fault>[]): fc.Arbitrary<Step[]> =>
  fc.tuple(...steps.map((step) => fc.tuple(step, pauseMs).map(([one, thenMs]) => ({ ...one, thenMs }))));

const after = (thenMs: number, step: fc.Arbitrary<Command | Fault>) => step.map((one) => [{ ...one, thenMs }]);
const joined = (...parts: fc.Arbitrary<Step[]>[]) => fc.tuple(...parts).map((all) => all.flat());

const PHRASES: fc.Arbitrary<Step[]>[] = [
  phrase(rollout),
  phrase(deploy(blueGreen, image)),
  phrase(deploy(edits('add group', 'add group', 'remove group'))),
  phrase(deploy(edits('rename'))),
  phrase(deploy(edits('rename with migrated_from'), fc.oneof(image, anySetting))),
  phrase(deploy(edits('pass static IPs on')), deploy(edits('pass static IPs on'))),
  phrase(deploy(check)),
  phrase(deploy(balancer)),
  phrase(deploy(disk, protection, image)),
  phrase(revert),
  joined(after(200, rollout), phrase(change('pause', {}))),
  joined(after(200, rollout), phrase(change('pause', {}), resume)),
  joined(after(200, rollout), phrase(change('cancel', {}))),
  joined(after(200, rollout), phrase(change('cancel', {}), fc.oneof(resume, revert, scale))),
  phrase(rollback),
  // A resize is often refused or has nothing to do, so by chance alone it would seldom meet these.
  fc.oneof(
    phrase(resize),
    phrase(resize, change('pause', {}), resume),
    phrase(deploy(edits('pass static IPs on')), resize, deploy(edits('pass static IPs on'))),
  ),
  phrase(scale),
  phrase(stop),
  phrase(stop, start),
  phrase(recreate),
  phrase(restart),
  phrase(fc.record({ step: constant('fill a disk'), host: instance, forMs: oneOf(5000, 45_000, 400_000) })),
  phrase(change('evict', { group, instance, moveDisks: either, force: seldom })),
  joined(
    after(15_000, deploy(constant({ edit: 'set', group: 0, fields: { persistent_disk: 1024, protect_disks: false } }))),
    after(5000, change('scale', { group: constant(0), count: oneOf(1, 2) })),
    phrase(change('attach-disk', { group: constant(0), instance, force: seldom })),
  ),
  phrase(change('delete-deployment', {}), deploy()),
  phrase(drain),
  phrase(drain, uncordon),
  phrase(fc.record({ step: constant('cordon'), host: instance })),
  // The manual's loop for patching hosts.
  joined(after(1000, drainInPlace), phrase(uncordon, drainInPlace)),
  phrase(fc.record({ step: constant('consolidate') }), uncordon),
  phrase(fc.record({ step: oneOf('delete an orphan', 'repeat a command') })),
  phrase(
    fc.record({
      step: constant('preview'),
      order: fc.oneof(rollout, scale, scale, rollback, stop, restart, recreate, drain),
    }),
    fc.oneof(rollout, scale, scale, start, afflict),
    fc.record({ step: constant('confirm') }),
  ),
  phrase(quota),
  phrase(ratio),
  phrase(subnets),
  phrase(fc.oneof(quota, ratio, subnets), fc.oneof(afflict, afflict, lose, drain)),
  phrase(healing(false), fc.oneof(afflict, lose, rollout), fc.oneof(healing(true), healing(true), scale)),
  phrase(configure(fc.record({ smallRam: oneOf(undefined, 768) }))),
  phrase(afflict),
  phrase(lose),
  joined(after(45_000, lose), phrase(fc.record({ step: oneOf('fence a host', 'forget a host', 'forget a host') }))),
  phrase(
    lose,
    fc.record({
      step: constant('bring hosts back'),
      az: oneOf(undefined, ...ZONES),
      ram: oneOf(undefined, 1024, 8192),
    }),
  ),
  phrase(
    fc.record({
      step: constant('make a host hang'),
      host: fc.nat(HOSTS.length - 1),
      on: oneOf('create', 'start'),
      forMs: oneOf(5000, undefined),
    }),
  ),
  phrase(stopHealthSignal),
  joined(after(200, deploy(shortWatch, image)), phrase(stopHealthSignal)),
  phrase(
    fc.oneof(
      fc.record({ step: constant('restart'), what: writer }),
      fc.record({ step: constant('restart an agent'), host: instance }),
      fc.record({ step: constant('crash before publishing'), what: writer, events: fc.integer({ min: 1, max: 12 }) }),
      fc.record({ step: constant('add a rival'), what: writer, forMs: oneOf(100, 1000, 3000) }),
      fc.record({
        step: constant('partition'),
        nodes: fc.uniqueArray(fc.oneof(writer, oneOf('health-signal', ...HOSTS)), { minLength: 1, maxLength: 3 }),
        forMs: oneOf(500, 5000, 50_000),
      }),
    ),
  ),
];

const opening = fc
  .array(
    fc.oneof({ weight: 6, arbitrary: anySetting }, disk, disk, edits('add group'), edits('add group'), shortWatch),
    { maxLength: 8 },
  )
  .map((wanted): Step[] => [{ step: 'deploy', name: 'shop', edits: wanted, thenMs: 15_000 }]);

const migrate = change('migrate', { group, instance });
const liveDrain = fc.tuple(drain, either).map(([one, live]) => ({ ...one, live }));
const move = fc.oneof(migrate, migrate, liveDrain);
const strike = fc.record({
  step: constant('fault a migration'),
  side: oneOf('from', 'to'),
  when: oneOf('now', 'handed-over', 'handed-over'),
  how: oneOf('cut its links', 'power a host off', 'cut a host off', 'kill an agent', 'restart an agent'),
});
const giveUpHost = fc.record({ step: oneOf('fence a host', 'forget a host', 'forget a host', 'bring hosts back') });

const LIVE_PHRASES: fc.Arbitrary<Step[]>[] = [
  phrase(move),
  joined(after(200, move), fc.oneof(...PHRASES)),
  joined(after(10, move), phrase(strike)),
  joined(after(10, move), phrase(strike, strike)),
  joined(after(10, move), after(45_000, strike), phrase(giveUpHost)),
  joined(after(10, move), phrase(strike), fc.oneof(...PHRASES)),
  fc.tuple(migrate, pauseMs).map(([one, thenMs]) => [
    { ...one, thenMs: 200 },
    { ...one, step: 'cancel-migration' as const, thenMs },
  ]),
  phrase(liveDrain, uncordon, fc.record({ step: constant('rebalance') })),
  phrase(deploy(disk), move),
  phrase(configure(fc.record({ live: either }))),
];

/** Two phrases whose last steps come one upon the other, so that even the briefest operations meet. */
const collision = fc
  .tuple(fc.oneof(...PHRASES), fc.oneof(...PHRASES), oneOf(undefined, 200))
  .map(([a, b, thenMs]) => [...b.slice(0, -1), ...a.slice(0, -1), { ...a.at(-1)!, thenMs }, b.at(-1)!]);

/** Each run dwells on a few kinds of step, so that rare ones meet, and mixes in some of all the others. */
const middle = fc
  .shuffledSubarray(PHRASES, { minLength: 3, maxLength: 7 })
  .chain((favoured) => fc.array(fc.oneof(fc.oneof(...favoured), collision), { minLength: 3, maxLength: 10 }))
  .map((phrases) => phrases.flat());

const liveSteps = joined(
  constant([{ step: 'configure', settings: { live: true } }]),
  opening,
  fc
    .array(fc.oneof(...LIVE_PHRASES, ...LIVE_PHRASES, collision, collision, collision), { minLength: 3, maxLength: 10 })
    .map((all) => all.flat()),
);

const pooled = setting('set', { pooled: [true, true, false] });
const schedule = setting('set', {
  snapshots: [undefined, { every: '1m', keep: 2 }, { before_update: true }, { before_update: true }],
});
const takeSnapshot = change('take-snapshot', { group: constant(0) });
const restore = change('restore-disk', { group: constant(0), instance, force: seldom });
const stopStorage = fc.record({
  step: constant('stop storage'),
  what: oneOf('ceph', 'ceph', 'the backup store'),
  forMs: oneOf(5000, 45_000, 100_000),
});
const anyPhrase = fc.oneof(...PHRASES, ...LIVE_PHRASES);
/** A host is called lost some 34 seconds after it falls silent, and the failover follows at once. */
const untilLost = fc.tuple(lose, fc.integer({ min: 32_000, max: 37_000 })).map(([one, thenMs]) => [{ ...one, thenMs }]);

const STORAGE_PHRASES: fc.Arbitrary<Step[]>[] = [
  joined(untilLost, anyPhrase),
  joined(untilLost, phrase(giveUpHost)),
  joined(anyPhrase, untilLost, phrase(fc.record({ step: constant('bring hosts back') }))),
  joined(phrase(stopStorage), untilLost, phrase(giveUpHost)),
  phrase(takeSnapshot, restore),
  joined(after(5000, takeSnapshot), phrase(restore), anyPhrase),
  joined(after(5000, takeSnapshot), untilLost, phrase(giveUpHost, restore)),
  phrase(stopStorage, fc.oneof(takeSnapshot, rollout)),
  phrase(takeSnapshot, fc.record({ step: constant('delete a snapshot') })),
  phrase(deploy(pooled)),
  phrase(deploy(schedule, image)),
];

const storageSteps = joined(
  phrase(configure(fc.record({ live: either }))),
  after(15_000, deploy(constant({ edit: 'set', group: 0, fields: { persistent_disk: 1024 } }), pooled, schedule)),
  fc
    .array(fc.oneof(...STORAGE_PHRASES, collision, collision, anyPhrase), { minLength: 3, maxLength: 8 })
    .map((all) => all.flat()),
);

const scenario = (steps: fc.Arbitrary<Step[]>): fc.Arbitrary<Scenario> =>
  fc.record({
    steps,
    loss: oneOf(undefined, undefined, undefined, 0, 0.05, 0.25),
    chance: fc.integer({ min: 1, max: 2 ** 31 - 2 }),
    leaveDead: either,
    leavePaused: either,
  });

/** Every fifth seed has live migration on, and dwells on it. Another fifth dwells on snapshots and storage pools. */
const stepsFor = (seed: number) =>
  seed % 5 === 0 ? liveSteps : [3, 9].includes(seed % 10) ? storageSteps : joined(opening, middle);

export const scenarioOf = (seed: number): Scenario =>
  fc.sample(scenario(stepsFor(seed)), { seed, numRuns: 1, unbiased: true })[0]!;
