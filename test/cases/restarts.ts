import { cloudConfig, manifest } from '../support/fixtures';
import type { Operator } from '../support/operator';
import { actions, type Case, done, during, extremes, refused } from './case';

const vms = async (operator: Operator) => (await operator.instances()).map(({ vm }) => vm);
const states = async (operator: Operator) => (await operator.instances()).map(({ state }) => state).join(' ');
const restart = (instance: string | null, more: object = {}) =>
  ({ type: 'restart', group: 'web', instance, ...more }) as const;

/** Causes the fault, and waits until a VM has booted and all are running. */
const recovers = (operator: Operator, fault: () => Promise<unknown>) =>
  during(operator, async () => {
    const before = operator.journal().length;
    await fault();
    await operator.waitUntil(
      async () =>
        operator.journal().findLastIndex(({ action }) => action === 'ready') >= before &&
        (await operator.instances()).every(({ state }) => state === 'running'),
    );
  });

export const RESTART_CASES: Case[] = [
  {
    name: 'restart boots the same VMs again, max_in_flight at a time',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 4, update: { max_in_flight: 2 } })));
      const before = await operator.instances();
      const entries = await during(operator, () => done(operator.change(restart(null))));
      expect([entries.length, extremes(entries, 4).fewestHealthy]).toEqual([12, 2]);
      expect(await operator.instances()).toEqual(before);
    },
  },
  {
    name: 'restart keeps the floor unless it is forced, and leaves a stopped instance alone',
    async run(operator) {
      await done(operator.deploy(manifest({ instances: 2, disruption_budget: { min_available: 2 } })));
      expect(await during(operator, () => refused(operator.change(restart('0')), 'min_available'))).toEqual([]);
      await done(operator.change({ type: 'stop', group: 'web', instance: '1', force: true }));
      await refused(operator.change(restart('1')), 'web/1 has no running VM to restart');
      const entries = await during(operator, () => done(operator.change(restart(null, { force: true, hard: true }))));
      expect([actions(entries), await states(operator)]).toEqual(['stop start ready', 'running stopped']);
    },
  },
  {
    name: 'a VM that crashes or reboots is the same VM afterwards',
    async run(operator) {
      await done(operator.deploy(manifest({ load_balancer: { name: 'shop', port: 8080 } })));
      const before = await vms(operator);
      expect(actions(await recovers(operator, () => operator.simulate('crash', 'web/0')))).toBe('crash start ready');
      await recovers(operator, () => operator.simulate('reboot', 'web/0'));
      expect([await vms(operator), (await operator.endpoints()).map(({ vm }) => vm)]).toEqual([before, before]);
    },
  },
  {
    name: 'a host that loses power and returns starts the same VMs',
    config: cloudConfig({ health: { host_timeout: '10m' } }),
    async run(operator) {
      await done(operator.deploy(manifest({ persistent_disk: 1024 })));
      const before = await operator.instances();
      await recovers(operator, async () => {
        await operator.simulate('host-off', before[0]!.host!);
        await operator.simulate('host-on', before[0]!.host!);
      });
      expect(await operator.instances()).toEqual(before);
    },
  },
  {
    name: "a host's full disk pauses its VM, which is kept, and nothing new is placed there",
    async run(operator) {
      await done(operator.deploy(manifest()));
      const [before] = await operator.instances();
      await operator.simulate('disk-full', before!.host!);
      await operator.waitUntil(async () => (await states(operator)) === 'failing');
      expect((await operator.instances())[0]!.detail).toMatch(/paused.*disk is full/);
      await done(operator.change({ type: 'scale', group: 'web', count: 4 }));
      expect((await operator.instances()).filter(({ host }) => host === before!.host)).toHaveLength(1);
      await operator.simulate('disk-free', before!.host!);
      await operator.waitUntil(async () => !(await states(operator)).match(/failing|starting/));
      expect((await operator.instances())[0]).toEqual(before);
    },
  },
];
