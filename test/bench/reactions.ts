import { setTimeout } from 'node:timers/promises';
import type { EventView, InstanceView } from '@billet/contracts';
import { Billet } from '../support/billet';
import { journalIn } from '../support/evidence';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { TINY_CLOUD, tinyGroup, tinyGuest } from '../support/tiny-guest';
import { shop, withCluster } from './cluster';
import { median, seconds, table } from './report';

/* How soon Billet acts on what happens. */

const IDLE_MS = 65_000;

/** From one VM's turning healthy to the start of the next, which includes stopping the old one. */
async function gapsIn(billet: Billet, count: number): Promise<number[]> {
  const before = journalIn(billet.home).length;
  await billet.ok('-n', '--json', '--no-wait', 'deploy', billet.write(shop(count, '2')));
  while (journalIn(billet.home).length < before + 300) await setTimeout(2000);
  await billet.run('cancel');
  const entries = journalIn(billet.home)
    .slice(before, before + 300)
    .filter(({ action }) => action !== 'stop');
  return entries.flatMap(({ action, time }, i) =>
    action === 'start' && i > 0 ? time - (entries[i - 1]?.time ?? NaN) : [],
  );
}

async function crashNoticed(): Promise<number[]> {
  const billet = new Billet();
  const delays = [];
  try {
    await billet.ok('up', '--detach');
    await billet.ok('update-cloud-config', billet.write(TINY_CLOUD));
    await billet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
    await billet.ok('-n', 'deploy', billet.write(manifestOf([tinyGroup({ instances: 5, heal: false })])));
    for (const [vm, pid] of guestsUnder(billet.folder)) {
      const killedAt = Date.now();
      process.kill(pid, 'SIGKILL');
      while (!(await billet.json<InstanceView[]>('instances')).some((one) => one.vm === vm && one.state === 'failing'))
        await setTimeout(130);
      const noticed = (await billet.json<EventView[]>('events')).find(
        ({ type, data }) => type === 'VmCrashed' && data.vm === vm,
      );
      delays.push(Date.parse(noticed?.time ?? '') - killedAt);
    }
  } finally {
    await billet.ok('down');
    billet.removeFolder();
  }
  return delays;
}

export async function reactions(): Promise<void> {
  const row = (what: string, values: number[]): (string | number)[] => [what, median(values), Math.max(...values)];
  const rows = [row('A killed QEMU is recorded as crashed', await crashNoticed())];
  for (const count of [100, 10_000]) {
    await withCluster(count / 10, async (billet) => {
      await billet.ok('-n', '--json', 'deploy', billet.write(shop(count)));
      if (count === 10_000) {
        const newest = async (): Promise<string> => JSON.stringify(await billet.json('events', '--limit', '1'));
        const before = await newest();
        await setTimeout(IDLE_MS);
        console.log(
          `\n10,000 healthy VMs wrote ${before === (await newest()) ? 'no' : 'SOME'} events in ${IDLE_MS / 1000} seconds.`,
        );
      }
      rows.push(
        row(`The next VM starts, in a rollout of ${count.toLocaleString('en-US')}`, await gapsIn(billet, count)),
      );
    });
  }
  table('Milliseconds until', ['What', 'Median', 'Longest'], rows);
}

export async function drains(): Promise<void> {
  const hosts = ['z1', 'z2'].flatMap((az) => Array.from({ length: 50 }, (_, i) => `${az}-${i + 1}`));
  const rows: [string, number, number][] = [];
  for (const [what, more] of [
    ['surge', { surge: true }],
    ['max_unavailable: 5%', { disruption_budget: { max_unavailable: '5%' } }],
    ['neither, in 100 groups', null],
  ] as const) {
    await withCluster(1000, async (billet) => {
      const groups = more
        ? [{ instances: 10_000, ...more }]
        : Array.from({ length: 100 }, (_, i) => ({ name: `g${i}`, instances: 100 }));
      const wanted = manifestOf(
        groups.map((fields) => tinyGroup({ azs: ['z1', 'z2'], ...fields })),
        { update: { serial: false } },
      );
      await billet.ok('-n', '--json', 'deploy', billet.write(wanted));
      const before = journalIn(billet.home).length;
      const spent = await seconds(() => billet.ok('drain', ...hosts));
      rows.push([
        what,
        journalIn(billet.home)
          .slice(before)
          .filter(({ action }) => action === 'start').length,
        spent,
      ]);
    });
  }
  table(
    '`billet drain` of 100 of 1,000 simulated hosts that carry 10,000 instances',
    ['Groups have', 'Moves', 'Seconds'],
    rows,
  );
}
