import { BridgedFleet } from '../support/bridged-fleet';
import { manifestOf } from '../support/fixtures';
import { guestsUnder } from '../support/guest-processes';
import { within } from '../support/namespaces';
import { tinyGroup, tinyGuest } from '../support/tiny-guest';
import { median, table } from './report';

const VICTIMS = 4;

/** Runs on the host that stays: waits for the name to have so many addresses, kills a guest, and times the next change. */
const STOPWATCH = `
  const [server, pid, count] = process.argv.slice(1);
  const resolver = new (require('node:dns/promises').Resolver)();
  resolver.setServers([server]);
  const until = async (wanted) => {
    while ((await resolver.resolve4('web.shop.billet').catch(() => [])).length !== wanted) await new Promise((go) => setTimeout(go, 10));
  };
  until(Number(count)).then(async () => {
    const began = Date.now();
    process.kill(Number(pid), 'SIGKILL');
    await until(count - 1);
    console.log(Date.now() - began);
  });`;

/** It needs root. */
export async function names(): Promise<void> {
  const fleet = new BridgedFleet();
  try {
    await fleet.serveControlPlane();
    await Promise.all([fleet.serveAgent('h1', 'z1'), fleet.serveAgent('h2', 'z2')]);
    await fleet.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
    const groups = [tinyGroup({ instances: VICTIMS, azs: ['z2'], heal: false }), tinyGroup({ name: 'asker' })];
    await fleet.ok('-n', 'deploy', fleet.write(manifestOf(groups)));
    const host = fleet.hosts.h1 ?? '';
    const server = /(\S+):53/.exec(within(host, 'ss', '-Hlun4'))?.[1] ?? '';
    const victims = [...guestsUnder(`${fleet.folder}/h2`).values()];
    const delays = victims.map((pid, i) =>
      Number(within(host, process.execPath, '-e', STOPWATCH, server, String(pid), String(VICTIMS - i))),
    );
    table(
      'Milliseconds until',
      ['What', 'Median', 'Longest'],
      [["A killed guest leaves its group's name, on another host", median(delays), Math.max(...delays)]],
    );
  } finally {
    fleet.close();
  }
}
