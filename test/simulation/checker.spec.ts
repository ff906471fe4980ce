import { brokenPromises, type Evidence } from '../checker';
import { group, manifestOf } from '../support/fixtures';
import { World } from '../support/world';

/* A checker that cannot fail proves nothing. Each test forges one fault into an honest run. */

type Forgery = {
  -readonly [Key in keyof Evidence]: Key extends 'journal' | 'acknowledged' ? Evidence[Key][number][] : Evidence[Key];
};

let honest: Evidence;

beforeAll(async () => {
  const world = await World.with();
  const groups = [
    group({ name: 'db', instances: 2, persistent_disk: 1024, affinity_groups: ['apart'] }),
    group({ instances: 3 }),
  ];
  await world.deploy(manifestOf(groups));
  await world.deploy(manifestOf(groups, { version: '2' }));
  honest = await world.evidence();
});

const last = ({ journal }: Forgery, action: string, name: string, back = 1) =>
  journal.filter((one) => one.action === action && one.instance.startsWith(name)).at(-back)!;

it('finds nothing in the honest run', () => {
  expect(brokenPromises(honest)).toEqual([]);
});

it.each<[number, string, (evidence: Forgery) => unknown]>([
  [1, 'a VM too large for its host', (evidence) => (last(evidence, 'start', 'web').ram = 40000)],
  [
    2,
    'two strictly apart on one host',
    (evidence) => (last(evidence, 'start', 'db').host = last(evidence, 'start', 'db', 2).host),
  ],
  [
    3,
    'a stop before the last successor was ready',
    (evidence) => evidence.journal.splice(evidence.journal.indexOf(last(evidence, 'ready', 'web', 2)), 1),
  ],
  [
    3,
    'a stop around the gate',
    (evidence) => evidence.journal.push({ ...last(evidence, 'ready', 'web'), action: 'stop' }),
  ],
  [4, 'a disk in two VMs', (evidence) => (last(evidence, 'start', 'db').disk = last(evidence, 'start', 'db', 2).disk)],
  [
    4,
    'a disk deleted unasked',
    (evidence) => evidence.journal.push({ ...last(evidence, 'start', 'db'), action: 'delete-disk' }),
  ],
  [5, 'an address on two VMs', (evidence) => (last(evidence, 'start', 'web').ips = last(evidence, 'start', 'db').ips)],
  [6, 'a command lost', (evidence) => evidence.acknowledged.push('lost')],
  [
    6,
    'a command applied twice',
    (evidence) =>
      (evidence.fleetEvents = [
        ...evidence.fleetEvents,
        ...evidence.fleetEvents.filter(({ task }) => task === 'task-1'),
      ]),
  ],
  [7, 'a stray VM', (evidence) => evidence.journal.push({ ...last(evidence, 'start', 'web'), vm: 'stray', ips: [] })],
  [
    7,
    'a stray claim',
    (evidence) =>
      (evidence.fleetEvents = evidence.fleetEvents.toSpliced(
        evidence.fleetEvents.findLastIndex(({ type }) => type === 'ClaimsReleased'),
        1,
      )),
  ],
  [8, 'state that no event explains', (evidence) => (evidence.live.instances[0]!.az = 'z3')],
])('promise %i catches %s', (promise, _, forge) => {
  const evidence = { ...JSON.parse(JSON.stringify(honest)), deploymentEvents: honest.deploymentEvents };
  forge(evidence);
  expect(brokenPromises(evidence)).toContainEqual(expect.stringMatching(`^promise ${promise}: `));
});
