import { type HostFacts, PACE, type ObservedVm } from '@billet/contracts';
import { HealthCore, type HealthInput } from './health-core';

const heartbeat: HealthInput = {
  kind: 'heartbeat',
  body: { host: 'h1', facts: { name: 'h1' } as HostFacts, leaving: false },
};
const roll: HealthInput = { kind: 'roll', body: { hostTimeoutMs: 30_000, hosts: [{ name: 'h1', order: 0 }] } };
const recorded = (order: number): HealthInput => ({
  kind: 'verdictsRecorded',
  body: { deployment: 'shop', vms: [{ vm: 'vm-a', order }] },
});
const report = (sequence: number, more: Partial<ObservedVm>): HealthInput => ({
  kind: 'report',
  body: {
    host: 'h1',
    deployment: 'shop',
    stamp: { epoch: 0, version: 1 },
    run: 'r',
    sequence,
    vms: [{ id: 'vm-a', status: 'running', boots: 1, guest: 'up', detail: null, forwards: [], ...more }],
  },
});

function healthSignal() {
  const core = new HealthCore(PACE);
  const verdicts = (now: number, ...inputs: HealthInput[]) =>
    core.decide(inputs, now).notices.flatMap((one) => (one.kind === 'verdicts' ? one.body.verdicts : []));
  /** The first second in the span at which it calls a host silent. */
  const silentAt = (from: number, to: number, ...inputs: HealthInput[]) =>
    Array.from({ length: to - from + 1 }, (_, i) => from + i).find((second) =>
      core
        .decide(inputs, second * 1000)
        .notices.some((one) => one.kind === 'hostVerdicts' && one.body.silent.length > 0),
    );
  return { verdicts, silentAt };
}

it.each([
  [{}, 'healthy'],
  [{ guest: 'booting', detail: 'no answer' }, 'starting'],
  [{ guest: 'down' }, 'failed'],
  [{ status: 'crashed' }, 'failed'],
  [{ status: 'off' }, 'starting'],
] as const)('judges %j %s', (observed, health) => {
  expect(healthSignal().verdicts(0, report(1, observed))).toMatchObject([{ vm: 'vm-a', health }]);
});

it('repeats a verdict until it is recorded, and outbids an order from a faster clock', () => {
  const { verdicts } = healthSignal();
  const [first] = verdicts(1000, report(1, {}));
  expect(verdicts(2000, report(2, {}))).toEqual([first]);
  expect(verdicts(2100, recorded(9000))).toEqual([{ ...first, order: 9001 }]);
  expect(verdicts(3000, recorded(9001))).toEqual([]);
});

it('announces a host again once the roll has stopped naming it', () => {
  const core = new HealthCore(PACE);
  const announced = (second: number, ...inputs: HealthInput[]) =>
    core.decide([heartbeat, ...inputs], second * 1000).notices.some(({ kind }) => kind === 'hostVerdicts');
  const seconds = (from: number) => Array.from({ length: 40 }, (_, i) => from + i);
  const named: HealthInput = { kind: 'roll', body: { hostTimeoutMs: 30_000, hosts: [{ name: 'h1', order: 1000 }] } };
  expect(announced(1)).toBe(true);
  expect(seconds(2).filter((second) => announced(second, named))).toEqual([]);
  expect(seconds(42).filter((second) => announced(second))).toEqual([72]);
});

it('ignores a report that was overtaken', () => {
  const { verdicts } = healthSignal();
  verdicts(0, report(2, { status: 'crashed' }));
  expect(verdicts(1, report(1, {}))).toEqual([]);
});

it('calls a host silent after the timeout, also one that it has only been told of', () => {
  const { silentAt } = healthSignal();
  expect(silentAt(0, 9, heartbeat, roll)).toBeUndefined();
  expect(silentAt(10, 99, roll)).toBe(40);
  expect(healthSignal().silentAt(0, 99, roll)).toBe(31);
});

it('calls nothing silent while it hears nobody, nor until it has listened again for the whole timeout', () => {
  const { silentAt } = healthSignal();
  silentAt(0, 9, heartbeat, roll);
  expect(silentAt(10, 99)).toBeUndefined();
  expect(silentAt(100, 199, roll)).toBe(131);
});

it('repeats only so many verdicts a second, and gets to each in turn', () => {
  const { verdicts } = healthSignal();
  const one = report(1, {}) as Extract<HealthInput, { kind: 'report' }>;
  const vms = Array.from({ length: 10_000 }, (_, n) => ({ ...one.body.vms[0]!, id: `vm-${n}` }));
  expect(verdicts(1000, { kind: 'report', body: { ...one.body, vms } })).toHaveLength(10_000);
  const repeats = [2000, 3000, 4000].map((now) => verdicts(now));
  expect([repeats[0]!.length, new Set(repeats.flat().map(({ vm }) => vm)).size]).toEqual([4000, 10_000]);
});
