import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { MigrationView } from '@billet/contracts';
import { qmp } from '../../libs/adapters/hypervisor/src/qemu/guests/qmp';
import { qemusUnder } from '../support/guest-processes';
import { LEDGER_IP, LedgerFleet, LedgerWriter } from '../support/ledger';
import { within } from '../support/namespaces';
import { eventually } from '../support/wait';

/*
 * Each fault in each phase of a real migration. A phase is held by slowing the link down, or by stopping the process whose
 * turn it is. `npm test` runs the pairs on either side of the point of no return.
 */

let fleet: LedgerFleet;
let writer: LedgerWriter;
let source: string;
let target: string;
let vm: string;
/** What undoes the holding of a phase. */
let releases: (() => unknown)[];

const ask = async (folder: string | undefined, command: string) =>
  (await qmp(folder ?? '', command).catch(() => ({}))) as { status?: string; length?: number };
const sourceFolder = () => join(fleet.folder, source, 'vms', vm);
const targetFolder = () => fleet.filesOn(target, 'vms')[0];
const recordOn = (host: string) => fleet.filesOn(host, 'migrations')[0]?.split('+').at(-1);

function freeze(service: string) {
  const { child } = fleet.services.get(service)!;
  child.kill('SIGSTOP');
  releases.push(() => child.kill('SIGCONT'));
}

function slowDown() {
  const shape = (verb: string, ...how: string[]) =>
    within(fleet.hosts[source]!, 'tc', 'qdisc', verb, 'dev', 'mgmt', 'root', ...how);
  shape('add', 'tbf', 'rate', '8mbit', 'burst', '64k', 'latency', '50ms');
  releases.push(() => shape('del'));
}

const release = () => releases.splice(0).forEach((undo) => undo());
const begin = () => fleet.ok('-n', '--no-wait', 'migrate', 'db/0');

async function copyMemory() {
  slowDown();
  await begin();
  await eventually(async () => (await ask(sourceFolder(), 'query-migrate')).status === 'active');
}

/** Goes on at full speed, with one process stopped. */
async function goOnWithout(service: string) {
  await copyMemory();
  const faster = releases.splice(0);
  freeze(service);
  faster.forEach((undo) => undo());
}

const PHASES: Record<string, () => Promise<unknown>> = {
  'target waits': async () => {
    freeze(source);
    await begin();
    await eventually(() => recordOn(target) === 'waiting');
  },
  'disks are copied': async () => {
    slowDown();
    await begin();
    await eventually(async () => (await ask(sourceFolder(), 'query-block-jobs')).length);
  },
  'memory is copied': copyMemory,
  paused: async () => {
    await goOnWithout(source);
    await eventually(async () => (await ask(sourceFolder(), 'query-migrate')).status === 'pre-switchover');
  },
  'handed over': async () => {
    await goOnWithout(target);
    await eventually(async () => (await ask(sourceFolder(), 'query-migrate')).status === 'completed');
  },
  'target has run': async () => {
    await goOnWithout('conductor');
    await eventually(() => existsSync(join(fleet.folder, target, 'vms', vm)));
  },
};

const hasEnded = async () => (await fleet.json<MigrationView[]>('migrations')).length === 0;
const hostsHaveDecided = () => recordOn(target) !== 'waiting' && recordOn(source) !== 'sending';

async function restartAgent(host: string) {
  await fleet.kill(host);
  release();
  await fleet.serveAgent(host, 'z1');
}

/** Drops packets on a host until the condition holds. */
async function cut(host: string, address: string, until: () => unknown) {
  const rules = `table ip cut { chain in { type filter hook input priority 0; ip saddr ${address} drop; }; chain out { type filter hook output priority 0; ip daddr ${address} drop; }; }`;
  within(fleet.hosts[host]!, 'nft', rules);
  release();
  await eventually(until).finally(() => within(fleet.hosts[host]!, 'nft', 'delete table ip cut'));
}

const FAULTS: Record<string, (phase: string) => Promise<unknown>> = {
  "the source's agent is killed": () => restartAgent(source),
  "the target's agent is killed": () => restartAgent(target),
  "the target's QEMU is killed": async (phase) => {
    if (phase === 'target waits') release();
    const [, pid] = await eventually(() => qemusUnder(join(fleet.folder, target))[0]);
    process.kill(pid, 'SIGKILL');
  },
  'the conductor is killed': async () => {
    await fleet.kill('conductor');
    release();
    await fleet.serve('conductor', fleet.prefix, 'conductor');
  },
  'the link between the hosts is cut': () => cut(source, fleet.centre.addresses[target]!, hasEnded),
  'the bus is cut': async () => {
    fleet.bus.kill('SIGSTOP');
    release();
    // The source may not have its orders yet. Otherwise the hosts finish by themselves.
    if (recordOn(source)) await eventually(hostsHaveDecided);
    await writer.goesOn();
    fleet.bus.kill('SIGCONT');
  },
};

/** Watches for a source that runs after the target has, until told to stop. Returns whether it saw one. */
async function watchForTwo(signal: AbortSignal) {
  for (let targetRan = false; !signal.aborted; await setTimeout(50)) {
    targetRan ||= (await ask(targetFolder(), 'query-status')).status === 'running';
    if (targetRan && (await ask(sourceFolder(), 'query-status')).status === 'running') return true;
  }
  return false;
}

beforeAll(async () => {
  fleet = new LedgerFleet();
  await fleet.serveLedger();
  writer = new LedgerWriter(fleet);
}, 300_000);

afterEach(() => release());
afterAll(() => fleet.close());

const pairs = Object.keys(PHASES).flatMap((phase) => Object.keys(FAULTS).map((fault) => [phase, fault] as const));

it.each(pairs)('%s: %s', async (phase, fault) => {
  ({ host: source, other: target, vm } = await fleet.db());
  releases = [];
  const boot = fleet.bootId();
  const over = new AbortController();
  const ranTwice = watchForTwo(over.signal);

  await PHASES[phase]!();
  await FAULTS[fault]!(phase);
  release();
  await eventually(hasEnded).finally(() => over.abort());

  const killsGuest = phase === 'target has run' && fault.includes('QEMU');
  await eventually(async () => (await fleet.db()).state === 'running' && (fleet.bootId() !== boot) === killsGuest);
  const { host, other } = await fleet.db();
  const { acknowledged, broken } = await (killsGuest ? writer.counts() : writer.goesOn());
  expect({ ranTwice: await ranTwice, broken: broken && !killsGuest, lost: fleet.lost(acknowledged) }).toEqual({
    ranTwice: false,
    broken: false,
    lost: [],
  });
  const endsCopy = !/conductor|bus/.test(fault) && !(phase === 'target waits' && fault.includes('agent'));
  if (phase === 'target has run') expect(host).toBe(target);
  else if (endsCopy && !(phase === 'handed over' && !fault.includes("target's"))) expect(host).toBe(source);
  if (killsGuest) {
    writer.close();
    fleet.inGuest(LEDGER_IP, ': >/var/vcap/store/ledger');
    writer = new LedgerWriter(fleet);
    // The guest may not have been healthy on the target, and the source's copy is then kept.
    for (const { id } of await fleet.json('disks', '--orphaned')) await fleet.ok('-n', 'delete-disk', id);
  }
  await eventually(() => fleet.leftOn(other).length + fleet.filesOn(host, 'migrations').length === 0);
  expect(qemusUnder(fleet.folder)).toHaveLength(1);
});
