import { setTimeout } from 'node:timers/promises';
import { DELETED_PREFIX, openStore } from '@billet/event-store';
import pLimit from 'p-limit';
import { eventually } from '../support/wait';
import { BenchFleet } from './fleet';
import { medianOf, seconds, table } from './report';

const EVENTS = Number(process.env.EVENTS ?? 10_000_000);
const DELETED = 5000;
const INSTANCES = 10_000;
const QUICKLY = { update: { max_in_flight: '50%', canaries: 0 } };
/** Long enough for a quiet stream to get its checkpoint, and for a service to load what it leads. */
const SETTLE_MS = 5000;

/** Restarts both services, and measures them. `at` is a moment in the middle of the last deploy. */
async function measure(fleet: BenchFleet, at: number, round: number): Promise<[string, number][]> {
  const { client } = fleet;
  await setTimeout(SETTLE_MS);
  await Promise.all([fleet.kill('conductor'), fleet.kill('scheduler')]);
  const start = await seconds(async () => {
    await Promise.all([fleet.serve('conductor'), fleet.serve('scheduler')]);
    await client.submit({ id: `scale-${round}`, type: 'scale', deployment: 'old', group: 'web', count: INSTANCES });
  });
  await setTimeout(SETTLE_MS);
  const memory = ['conductor', 'scheduler'].map((one): [string, number] => [`MB, ${one}`, fleet.memory(one, 'VmRSS')]);
  const billet = async (...args: string[]): Promise<[string, number]> => [
    `\`billet ${args.join(' ').replace(/\d{4}-.*/, 'TIME')}\` (s)`,
    await medianOf(3, () => seconds(() => fleet.billet.ok('--json', ...args))),
  ];
  return [
    ...memory,
    ['From a start to a stored command (s)', start],
    await billet('instances', '--at', new Date(at).toISOString()),
    await billet('explain', 'web/5000'),
    await billet('deployments'),
    await billet('instances'),
    await billet('tasks'),
    await billet('events'),
    [
      'The query behind `billet deployments` alone (s)',
      await medianOf(9, () => seconds(() => client.bus.ask('deployments', {}))),
    ],
  ];
}

/** One fleet of 10,000 instances when it is new, and again with a long history. */
export function age(): Promise<void> {
  return BenchFleet.run(INSTANCES / 10, async (fleet) => {
    const store = await openStore(fleet.store);
    const events = async (): Promise<number> => [...(await store.heads(false)).values()].reduce((a, b) => a + b);
    let rounds = 0;
    const roll = async (): Promise<number> => {
      const began = Date.now();
      await fleet.carryOut(fleet.deployment('old', INSTANCES, String(1 + (rounds++ % 2)), QUICKLY));
      return Math.round((began + Date.now()) / 2);
    };
    const young = await measure(fleet, await roll(), 0);

    await pLimit(64).map(Array<null>(DELETED).keys(), async (n) => {
      await fleet.carryOut(fleet.deployment(`gone-${n}`, 1));
      await fleet.carryOut({ id: `delete-${n}`, type: 'delete-deployment', deployment: `gone-${n}` });
    });
    let at = await roll();
    while ((await events()) < EVENTS) at = await roll();
    await eventually(async () => (await store.keys(DELETED_PREFIX)).length === DELETED);
    const old = await measure(fleet, at, 1);

    table(
      `After ${(await events()).toLocaleString('en-US')} events and ${DELETED.toLocaleString('en-US')} deleted deployments`,
      ['Measure', 'New', 'Old', 'Ratio'],
      young.map(([name, was], i) => [name, was, old[i]?.[1] ?? NaN, (old[i]?.[1] ?? NaN) / was]),
    );
    await store.close();
  });
}
