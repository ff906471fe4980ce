import { brokenPromises, type Evidence } from '../checker';
import { group, manifestOf } from '../support/fixtures';
import { World } from '../support/world';

/* A checker that cannot fail proves nothing. Each test forges one fault into an honest run. */

type Forgery<T = Evidence> = { -readonly [Key in keyof T]: Forgery<T[Key]> };

let honest: Evidence;

beforeAll(async () => {
  const world = await World.with();
  const groups = [
    group({ name: 'db', instances: 2, persistent_disk: 1024, affinity_groups: ['apart'] }),
    group({ instances: 3 }),
  ];
  await world.deploy(manifestOf(groups));
  await world.deploy(manifestOf(groups, { version: '2' }));
  world.pass(601_000);
  honest = await world.evidence();
});

const last = ({ journal }: Forgery, action: string, name: string, back = 1) =>
  journal.filter((one) => one.action === action && one.instance.startsWith(name)).at(-back)!;

const happens = (evidence: Forgery, action: 'stop' | 'crash', back: number) =>
  evidence.journal.push({ ...last(evidence, 'ready', 'web', back), action, time: evidence.now - 600_500 });

it('finds nothing in the honest run', () => {
  expect(brokenPromises(honest)).toEqual([]);
});

it.each<[string, string, (evidence: Forgery) => unknown]>([
  ['promise 1', 'a VM too large for its host', (evidence) => (last(evidence, 'start', 'web').ram = 40000)],
  [
    'promise 2',
    'two strictly apart on one host',
    (evidence) => (last(evidence, 'start', 'db').host = last(evidence, 'start', 'db', 2).host),
  ],
  [
    'promise 3',
    'a stop before the last successor was ready',
    (evidence) => evidence.journal.splice(evidence.journal.indexOf(last(evidence, 'ready', 'web', 2)), 1),
  ],
  ['promise 3', 'two stops around the gate', (evidence) => [1, 2].map((back) => happens(evidence, 'stop', back))],
  ['unasked stop', 'one stop around the gate', (evidence) => happens(evidence, 'stop', 1)],
  [
    'promise 4',
    'a disk in two VMs',
    (evidence) => (last(evidence, 'start', 'db').disk = last(evidence, 'start', 'db', 2).disk),
  ],
  [
    'promise 4',
    'a disk deleted unasked',
    (evidence) => evidence.journal.push({ ...last(evidence, 'start', 'db'), action: 'delete-disk' }),
  ],
  [
    'promise 5',
    'an address on two VMs',
    (evidence) => (last(evidence, 'start', 'web').ips = last(evidence, 'start', 'db').ips),
  ],
  ['promise 6', 'a command lost', (evidence) => evidence.acknowledged.push('lost')],
  ['promise 6', 'a command applied twice', ({ commands }) => commands.push(commands[0]!)],
  [
    'promise 7',
    'a stray VM',
    (evidence) => evidence.journal.push({ ...last(evidence, 'start', 'web'), vm: 'stray', ips: [] }),
  ],
  ['promise 7', 'a stray claim', ({ claims }) => claims.push({ ...claims[0]!, vm: 'stray' })],
  [
    'promise 7',
    'a failed instance that could be healed',
    (evidence) => {
      happens(evidence, 'crash', 1);
      for (const { instances } of [evidence.live, evidence.rebuilt])
        instances.find(({ vm }) => vm === evidence.journal.at(-1)!.vm)!.state = 'failed';
    },
  ],
  ['promise 8', 'state that no event explains', (evidence) => (evidence.live.instances[0]!.az = 'z3')],
  ['promise 9', 'an empty disk in place of data', (evidence) => (last(evidence, 'start', 'db').disk = 'empty')],
  [
    'promise 10',
    'a deploy that stops more than its plan showed',
    ({ commands }) => (commands.at(-1)!.confirmed = { stops: 0, orphans: [] }),
  ],
])('%s catches %s', (check, _, forge) => {
  const evidence = structuredClone(honest) as Forgery;
  forge(evidence);
  expect(brokenPromises(evidence)).toContainEqual(expect.stringMatching(`^${check}: `));
});
