import { hashOf, type HostFacts, type Launch, type Notice, PACE, type VmOrder } from '@billet/contracts';
import { type GuestModel, type JournalEntry, SimulatedMachine } from '@billet/host';
import { Clock } from './clock';
import { SimulatedHost } from './simulated-host';

const CHECK = {
  port: 80,
  path: '/',
  intervalMs: 1000,
  timeoutMs: 1000,
  unhealthyAfter: 1,
  healthyAfter: 1,
  graceMs: 0,
};

function hostWith(model: Partial<GuestModel> = {}) {
  const clock = new Clock(1_000_000);
  const journal: JournalEntry['action'][] = [];
  const notices: Notice[] = [];
  const machine = new SimulatedMachine({
    host: 'h1',
    failCreate: null,
    guestOf: () => ({ bootMs: 50, behaviour: 'healthy', ...model }),
    journal: ({ action }) => journal.push(action),
  });
  const host = new SimulatedHost({ name: 'h1', az: 'z1' } as HostFacts, machine, clock, PACE, (one) =>
    notices.push(one),
  );
  let version = 0;
  /** Lets time pass, and gives what each report meanwhile said of the VM. */
  const pass = (ms = 100) => {
    notices.length = 0;
    let over = false;
    clock.at(clock.now + ms, () => (over = true));
    clock.runUntil(() => over, Infinity);
    return notices.flatMap((one) => (one.kind === 'report' ? [one.body.vms[0]] : []));
  };
  const order = (vm: Partial<VmOrder> | null, check: Launch['check'] = null) => {
    const launch = { image: { os: 'app', version: '1' }, size: {}, check, ports: [] } as unknown as Launch;
    const vms = vm ? [{ id: 'vm-a', launch: 0, power: 'on', boots: 0, addresses: [], ...vm } as VmOrder] : [];
    const stamp = { epoch: 0, version: ++version };
    host.agent.give({ kind: 'orders', body: { host: 'h1', deployment: 'shop', stamp, launches: [launch], vms } });
    return pass();
  };
  return { host, journal, notices, order, pass };
}

it('makes a VM with no health check unhealthy, and healthy again', () => {
  const { host, journal, order, pass } = hostWith();
  order({});
  host.setVmHealth('vm-a', 'unhealthy');
  expect(pass()).toMatchObject([{ guest: 'down' }]);
  host.setVmHealth('vm-a', 'healthy');
  expect(pass()).toMatchObject([{ guest: 'up' }]);
  expect(journal).toEqual(['start', 'ready', 'unhealthy', 'ready']);
});

it('loses power, and returns in another zone', () => {
  const { host, journal, notices, order, pass } = hostWith();
  order({});
  host.losePower();
  pass(60_000);
  expect([notices, journal]).toEqual([[], ['start', 'ready', 'crash']]);
  host.restartAgent({ az: 'z2' });
  expect(order({})).toMatchObject([{ status: 'crashed', detail: 'its host lost power' }]);
  expect(notices[0]).toMatchObject({ kind: 'heartbeat', body: { facts: { name: 'h1', az: 'z2' } } });
});

it.each(['create', 'start'] as const)('gives up a hung %s when its VM is withdrawn', (action) => {
  const { host, journal, order, pass } = hostWith();
  host.hangOn(action);
  order({});
  expect(pass(600_000).at(-1)).toMatchObject({ status: 'busy' });
  expect([order(null), journal, host.machine.inventory()]).toEqual([[undefined], [], []]);
});

it('runs a trial check beside the one in force, and then takes it over with no blip', () => {
  const { journal, order, pass } = hostWith({ ports: [80], paths: ['/', '/health'] });
  order({}, CHECK);
  for (const trialCheck of [
    { ...CHECK, path: '/helth' },
    { ...CHECK, port: 81 },
  ]) {
    const trial = { check: hashOf(trialCheck), passed: false };
    expect(order({ trialCheck }, CHECK)).toMatchObject([
      { guest: 'up', trial: { ...trial, detail: null } },
      { guest: 'up', trial: { ...trial, detail: expect.stringMatching(/404|no answer/) } },
    ]);
  }
  const trialCheck = { ...CHECK, path: '/health', healthyAfter: 3 };
  expect([...order({ trialCheck }, CHECK), ...pass(1800)].some((vm) => vm!.trial!.passed)).toBe(false);
  expect(pass(200)).toMatchObject([{ trial: { check: hashOf(trialCheck), passed: true } }]);
  expect(order({}, trialCheck).map((vm) => [vm!.guest, vm!.trial])).toEqual(Array(2).fill(['up', undefined]));
  expect(journal).toEqual(['start', 'ready']);
});

it('judges a VM that is down by its next check', () => {
  const { journal, order } = hostWith({ paths: ['/'] });
  order({}, CHECK);
  expect(order({}, { ...CHECK, path: '/helth' }).at(-1)).toMatchObject({ guest: 'down' });
  expect(order({}, CHECK).at(-1)).toMatchObject({ guest: 'up' });
  expect(journal).toEqual(['start', 'ready', 'unhealthy', 'ready']);
});

it.each([
  ['healthy', { success: true }],
  ['signals-once', 'awaited'],
] as const)("forgets a %s guest's signal when it starts again", (behaviour, signal) => {
  const { journal, order } = hostWith({ behaviour });
  expect(order({ awaitsSignal: true }).at(-1)).toMatchObject({ boots: 1, signal: { success: true } });
  order({ power: 'off' });
  expect(order({ awaitsSignal: true })).toMatchObject([
    { boots: 2, guest: 'booting', signal: 'awaited' },
    { boots: 2, guest: 'up', signal },
  ]);
  expect(journal).toEqual(['start', 'ready', 'stop', 'start', 'ready']);
});
