import { READING_MS } from '@billet/contracts';
import { addSample, emptySummary, KEPT_MS, measuredIn, recommend, seriesOf } from '@billet/usage';
import fc from 'fast-check';
import { done } from '../cases/case';
import { cloudConfig, fleet, manifest } from '../support/fixtures';
import { World } from '../support/world';

const type = (name: string, cpu: number, ram: number, more: object = {}, disk = 4096) => ({
  name,
  cloud_properties: { cpu, ram, disk },
  ...more,
});
const CONFIG = cloudConfig({
  vm_types: [
    type('huge', 8, 16384),
    type('large', 4, 8192),
    type('medium', 2, 4096),
    type('small', 1, 1024),
    type('gpu', 1, 512, { extra_specs: { gpu: 'yes' } }),
  ],
});

type Use = { cpu: number; ram?: number; rootUsed?: number };

/** A group of three, and a function that judges it by samples. In each, the other two VMs are idle. */
async function groupOf(fields: object = {}) {
  const world = await World.with(fleet(), CONFIG);
  await done(world.deploy(manifest({ instances: 3, vm_type: 'large', ...fields })));
  const group = world.state().groups.get('web')!;
  const sample = (use: Use) =>
    measuredIn(
      Array.from(group.instances, ({ vm }) => vm),
      (vm) => ({ vm: vm.id, deployment: 'shop', ...(vm.instance.index === 0 ? use : { cpu: 0 }) }),
    );
  const judge = (samples: Use[], minHistoryMs = 0) => {
    const summary = emptySummary();
    samples.forEach((use, at) => addSample(summary, sample(use), world.now + at * READING_MS));
    return recommend(world.state(), group, summary, { config: world.fleet.config, minHistoryMs, now: world.now });
  };
  return { judge, sample, now: world.now };
}

const times = (count: number, use: Use) => Array.from({ length: count }, () => use);

it('recommends the smallest type that fits the busiest VM, and says what that frees', async () => {
  const { judge } = await groupOf();
  const idle = times(100, { cpu: 10, ram: 5 });
  expect(judge(idle)).toMatchObject({
    verdict: 'change',
    recommended: 'small',
    frees: { cpu: 9, ram: 21504 },
    history_ms: 500_000,
  });
  expect(judge(idle, 500_001)).toMatchObject({ verdict: 'too-little-history', recommended: null });
  expect(judge([])).toMatchObject({ verdict: 'too-little-history', history_ms: 0 });
  // The same short spike is ignored of CPU, and not of memory.
  expect(judge([...idle, ...times(3, { cpu: 100, ram: 5 })]).recommended).toBe('small');
  expect(judge([...idle, ...times(3, { cpu: 10, ram: 40 })]).recommended).toBe('medium');
  expect(judge(times(9, { cpu: 60, ram: 60 })).verdict).toBe('keep');
  expect(judge(times(9, { cpu: 95, ram: 10 }))).toMatchObject({
    recommended: 'huge',
    frees: { cpu: -12, ram: -24576 },
  });
  expect(judge(times(9, { cpu: 1 })).verdict).toBe('keep');
});

it('says when no type is large enough, and leaves an autoscaled group under its target', async () => {
  expect((await groupOf({ vm_type: 'huge' })).judge(times(9, { cpu: 99, ram: 10 })).verdict).toBe('no-type-fits');
  const { judge } = await groupOf({ autoscale: { min: 3, max: 9, target_cpu: '50%' } });
  expect([15, 40, 100].map((cpu) => judge(times(9, { cpu, ram: 5 })).recommended)).toEqual(['medium', null, null]);
});

it('needs between 15% and 18% more than the percentile of the samples', async () => {
  const { judge } = await groupOf();
  const needs = fc.property(fc.array(fc.integer({ min: 1, max: 100 }), { minLength: 1, maxLength: 300 }), (shares) => {
    const exact = (8192 * shares.toSorted((a, b) => a - b)[Math.ceil(0.99 * shares.length) - 1]!) / 100;
    const ratio = judge(shares.map((ram) => ({ cpu: 1, ram }))).needs!.ram / exact;
    expect(ratio).toBeGreaterThanOrEqual(1.15);
    expect(ratio).toBeLessThan(1.19);
  });
  fc.assert(needs, { seed: 1 });
});

it('keeps three weeks, however long it runs', async () => {
  const { sample, now } = await groupOf();
  const summary = emptySummary();
  const sizes = [1, 2, 3].map((round) => {
    for (let at = 0; at < KEPT_MS; at += 1_800_000)
      addSample(summary, sample({ cpu: at % 3_600_000 ? 30 : 60 }), now + round * KEPT_MS + at);
    return [summary.days.length, summary.hours.length, summary.minutes.length];
  });
  expect(sizes).toEqual([1, 2, 3].map(() => [21, 504, 2]));
  expect(seriesOf('web', summary, 'weeks', now + 4 * KEPT_MS).points.at(-1)).toMatchObject({
    cpu: 15,
    busiest_cpu: 45,
    ram: null,
  });
});
