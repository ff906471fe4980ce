import { setTimeout } from 'node:timers/promises';
import { deploymentStream } from '@billet/contracts';
import { blobKey, openStore } from '@billet/event-store';
import { Chaos } from '../support/chaos';
import { GuideFleet } from '../support/guide-fleet';
import { BenchFleet } from './fleet';
import { seconds, table } from './report';

const SERVICES = ['conductor', 'scheduler', 'health-signal', 'compute-agent'];

export async function scale(): Promise<void> {
  const measure = (instances: number): Promise<number[]> =>
    BenchFleet.run(instances / 10, async (fleet) => [
      await seconds(() => fleet.carryOut(fleet.deployment('large', instances))),
      ...SERVICES.map((service) => fleet.memory(service)),
    ]);
  const [small, large] = [await measure(10_000), await measure(100_000)];
  const names = ['Seconds until all are healthy', ...SERVICES.map((service) => `Peak MB, ${service}`)];
  table(
    'One group, with ten instances on each simulated host',
    ['Measure', '10,000 instances', '100,000 instances', 'Ratio'],
    names.map((name, i) => [name, small[i] ?? NaN, large[i] ?? NaN, (large[i] ?? NaN) / (small[i] ?? NaN)]),
  );
}

/** Rolls 10,000 instances until the stream is that long, kills the conductor, and times a new one up to its first task. */
export function restart(): Promise<void> {
  return BenchFleet.run(1000, async (fleet) => {
    const store = await openStore(fleet.store);
    const stream = deploymentStream('old');
    for (let round = 0; (await store.head(stream)) < 1_000_000; round++)
      await fleet.carryOut(
        fleet.deployment('old', 10_000, String(1 + (round % 2)), { update: { max_in_flight: '50%', canaries: 0 } }),
      );
    const again = async (count: number, before?: () => Promise<void>): Promise<number> => {
      await fleet.kill('conductor');
      await before?.();
      return seconds(async () => {
        await fleet.serve('conductor');
        await fleet.client.submit({ id: `scale-${count}`, type: 'scale', deployment: 'old', group: 'web', count });
      });
    };
    const rows = [
      ['After SIGKILL', await again(10_001)],
      [
        'With no checkpoint, as after the upgrade from 0.2.0',
        await again(10_002, async () => {
          for (const key of await store.keys(blobKey('snapshot', ''))) await store.deleteChunks(key);
        }),
      ],
    ];
    table(`A conductor with ${(await store.head(stream)).toLocaleString('en-US')} events`, ['Start', 'Seconds'], rows);
    await store.close();
  });
}

export function idleAgent(): Promise<void> {
  return BenchFleet.run(0, async (fleet) => {
    const flags = ['--name', 'h1', '--az', 'z1', '--data', fleet.billet.home, '--listen', '0'];
    fleet.billet.nodeFlags = [];
    fleet.services.set('agent', fleet.billet.start('serve', 'compute-agent', ...flags));
    await fleet.untilHosts(1);
    await setTimeout(60_000);
    table(
      'A real agent with no guests, for a minute',
      ['Peak MB', 'MB at the end'],
      [[fleet.memory('agent'), fleet.memory('agent', 'VmRSS')]],
    );
  });
}

/** It needs root. */
export async function recovery(): Promise<void> {
  const fleet = new GuideFleet();
  try {
    // Up to its services. The hosts are simulated.
    await fleet.follow(5);
    const chaos = new Chaos(fleet);
    await chaos.begin();
    const rows = [];
    for (const name of Object.keys(chaos.faults)) {
      const { command, rollout } = await chaos.suffer(name);
      rows.push([name, command, rollout]);
    }
    table('Seconds after a fault', ['Fault', 'A new command is stored', 'The rollout has started two more VMs'], rows);
  } finally {
    fleet.close();
  }
}
