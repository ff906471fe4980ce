import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { BilletClient } from '@billet/client';
import type { HostFacts } from '@billet/contracts';
import pLimit from 'p-limit';
import { CACHE } from '../support/paths';
import { BenchFleet, HOST } from './fleet';
import { medianOf, seconds, table } from './report';

/* From submission to durable placement, on hosts that only exist as a registration. Nothing is started on any side. */

const HOSTS = 1000;
const WORKLOADS = 10_000;
/** Clients that submit at once, on every side. */
const SUBMITTERS = 64;
const PROGRAMS = join(CACHE, 'peers/bin');

/** In a network namespace with nothing but loopback. Gives placements a second. */
function peerRate(script: string, ...args: (string | number)[]): number {
  const command = ['/usr/bin/python3', `test/bench/${script}`, ...[...args, SUBMITTERS].map(String)];
  const isolated = ['--net', '--map-root-user', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command];
  return Number(execFileSync('unshare', isolated, { encoding: 'utf8' }));
}

/** With `team`, its operator submits, through the gateway and under a quota. */
function billetRate(groups: number, team: string | null = null): Promise<number> {
  return BenchFleet.run(0, async (fleet) => {
    const { bus } = fleet.client;
    const client =
      team === null ? fleet.client : BilletClient.over(bus.onBehalfOf({ role: 'operator', name: 'bench', team }));
    if (team !== null) await fleet.configure({ teams: [{ name: team }], quotas: [{ team, instances: WORKLOADS }] });
    const { az, ...capacity } = HOST;
    const kind = { networks: null, imageFormats: ['qcow2'], architectures: ['x86_64'], hypervisor: 'qemu' };
    for (let n = 0; n < HOSTS; n++) {
      const facts: HostFacts = { name: `h${n}`, az, capacity, ...kind, accelerator: 'simulated' };
      bus.publish({ kind: 'heartbeat', body: { host: facts.name, facts, leaving: false } });
    }
    await fleet.untilHosts(HOSTS);
    // An event is published only once it is stored. This one comes after the scheduler has stored the claim, too.
    let placed = 0;
    const allPlaced = new Promise((resolve) => {
      bus.connection.subscribe('billet.event.deployment.*', {
        callback: (_, message) =>
          void ((placed += message.string().split('"VmPlaced"').length - 1) >= WORKLOADS && resolve(null)),
      });
    });
    const commands = Array.from({ length: groups }, (_, n) => fleet.deployment(`d${n}`, WORKLOADS / groups));
    const submitted = (): Promise<unknown> => pLimit(SUBMITTERS).map(commands, (one) => client.submit(one));
    return WORKLOADS / (await seconds(() => Promise.all([submitted(), allPlaced])));
  });
}

const billetRates = async (): Promise<[number, number]> => [
  await medianOf(3, () => billetRate(1)),
  await medianOf(3, () => billetRate(1000)),
];

export async function peers(): Promise<void> {
  const billet = await billetRates();
  const kube = peerRate('peer_kube.py', PROGRAMS, HOSTS, WORKLOADS);
  const rows = [1, 1000].map((groups, at) => {
    const [ours = NaN, nomad] = [
      billet[at],
      peerRate('peer_nomad.py', join(PROGRAMS, 'nomad'), HOSTS, groups, WORKLOADS / groups),
    ];
    return [groups === 1 ? 'One group of 10,000' : '1,000 groups of 10', ours, nomad, ours / nomad, kube, ours / kube];
  });
  table('Durable placements a second', ['Work', 'Billet', 'Nomad', 'Ratio', 'kube-scheduler', 'Ratio'], rows);
}

export async function teams(): Promise<void> {
  const rows = [];
  for (const groups of [1, 1000]) {
    const [plain, ofTeam] = [
      await medianOf(3, () => billetRate(groups)),
      await medianOf(3, () => billetRate(groups, 'team')),
    ];
    rows.push([groups === 1 ? 'One group of 10,000' : '1,000 groups of 10', plain, ofTeam, ofTeam / plain]);
  }
  table('Durable placements a second', ['Work', 'With no teams', "As a team's operator", 'Ratio'], rows);
}
