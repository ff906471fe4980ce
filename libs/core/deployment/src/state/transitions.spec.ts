import fc from 'fast-check';
import {
  removedByDeploy,
  intentAfter,
  type InstanceIntent,
  isStopped,
  postponed,
  retired,
  RUN,
  baseIntentOf,
} from './instance-intent';
import { type Rollout, rolloutAfter } from './rollout-state';
import { allows, exitOf, lifeAfter, orderOf, type VmLife } from './vm-life';

const SEEDED = { seed: 1, numRuns: 500 };

describe("a VM's life", () => {
  const EVENTS = [
    ...['VmPlaced', 'VmRefused', 'VmCreated', 'VmCreateFailed', 'VmStartOrdered', 'VmStarted', 'VmCrashed'],
    ...['VmPowerOffOrdered', 'VmCleared', 'VmDrained', 'VmStopped', 'VmStranded', 'VmGone', 'VmReleased'],
  ].flatMap((type) =>
    [undefined, { notBefore: 1, until: 2 }].map((drain) => ({ type, why: 'update', deadline: 3, drain })),
  );

  /** Every step that the table allows, from every life that it can reach. */
  const lives = new Map<string, VmLife>([['', { phase: 'requested' }]]);
  const steps: { from: VmLife; type: string; to: VmLife }[] = [];
  for (const from of lives.values()) {
    for (const event of EVENTS.filter(({ type }) => allows(from, type))) {
      const to = lifeAfter(from, event, 1);
      lives.set(JSON.stringify(to), to);
      steps.push({ from, type: event.type, to });
    }
  }
  const isRemoved = (life: VmLife) => exitOf(life)?.kind === 'remove';
  const typesOf = (some: typeof steps) => [...new Set(some.map(({ type }) => type))];

  it('reaches all fifteen phases', () =>
    expect(new Set(steps.map(({ to }) => to.phase).concat('requested')).size).toBe(15));

  it('is taken off its host only after the gate has cleared it', () => {
    expect(typesOf(steps.filter(({ from, to }) => !isRemoved(from) && isRemoved(to)))).toEqual(['VmCleared']);
    expect([...lives.values()].filter((life) => orderOf({ life }) === 'gone' && !isRemoved(life))).toEqual([]);
  });

  it('runs only after a start has been ordered', () => {
    const starts = steps.filter(({ from, to }) => orderOf({ life: from }) !== 'on' && orderOf({ life: to }) === 'on');
    expect(typesOf(starts)).toEqual(['VmStartOrdered']);
  });

  it('never comes back once its host has been told to delete it', () => {
    expect(
      steps.filter(({ from, to }) => orderOf({ life: from }) === 'gone' && orderOf({ life: to }) === 'on'),
    ).toEqual([]);
  });

  it('can be cleared in every phase, unless it already has been', () => {
    expect([...lives.values()].filter((life) => !isRemoved(life) && !allows(life, 'VmCleared'))).toEqual([]);
  });
});

describe("an instance's intent", () => {
  const REMOVALS = [
    (one: InstanceIntent) => retired(one, 'scale-in'),
    (one: InstanceIntent) => retired(one, null),
    postponed,
    removedByDeploy,
  ];
  const triggers = fc.constantFrom(
    ...(['start', 'recreate', 'stop', 'detach', 'vm-replaced', 'vm-proven', 'failed', 'stop-failed'] as const),
  );
  const happenings = fc.array(fc.oneof(triggers, fc.constantFrom(...REMOVALS)), { maxLength: 20 });
  const after = (all: typeof happenings extends fc.Arbitrary<infer T> ? T : never) =>
    all.reduce<InstanceIntent>(
      (intent, one) => (typeof one === 'string' ? intentAfter(intent, one) : one(intent)),
      RUN,
    );

  it("keeps an operator's commands through a removal that is put off or taken back", () => {
    fc.assert(
      fc.property(happenings, (all) => {
        expect(baseIntentOf(after(all))).toEqual(after(all.filter((one) => typeof one === 'string')));
      }),
      SEEDED,
    );
  });

  it('stays stopped until a start, or until the stop itself fails', () => {
    fc.assert(
      fc.property(happenings, triggers, (all, trigger) => {
        const intent = intentAfter(after(all), 'detach');
        expect(isStopped({ intent: intentAfter(intent, trigger) })).toBe(
          trigger !== 'start' && trigger !== 'stop-failed',
        );
      }),
      SEEDED,
    );
  });
});

describe('a rollout', () => {
  const after = (...triggers: Parameters<typeof rolloutAfter>[1][]) =>
    triggers.reduce<Rollout>((rollout, trigger) => rolloutAfter(rollout, trigger), { phase: 'complete' }).phase;

  it('completes only while it rolls', () => {
    const ways = [
      [],
      ['pause'],
      ['fail'],
      ['halt'],
      ['pause', 'resume'],
      ['halt', 'resume'],
      ['halt', 'declare'],
    ] as const;
    expect(ways.map((way) => after('declare', ...way, 'succeed'))).toEqual([
      'complete',
      'paused',
      'failed',
      'halted',
      'complete',
      'halted',
      'complete',
    ]);
  });
});
