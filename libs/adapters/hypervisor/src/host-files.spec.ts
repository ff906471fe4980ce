import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { HostFacts } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { z } from 'zod';
import { readRecord } from './qemu/guests/guest-record';
import { HostJournal } from './qemu/host/host-journal';
import { NdjsonFile } from './simulated/ndjson-file';
import { openSimulatedRack } from './simulated/simulated-rack';
import { StampFiles } from './stamp-files';

let folder: string;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'billet-host-files-'))));
afterEach(() => rmSync(folder, { recursive: true }));

it.each([
  ['a success in its first boot', 1, true, 1],
  ['a success, and has been restarted since', 3, true, 1],
  ['a failure', 3, false, 3],
])('dates the signal of a VM of 0.2.0 that has %s', async (_, boots, success, signalBoot) => {
  const record = { format: 1, deployment: 'shop', phase: 'running', boots, disk: null, stopTimeoutMs: 1, token: 't' };
  writeFileSync(join(folder, 'vm.json'), JSON.stringify({ ...record, signal: { success, reason: '' } }));
  expect(await readRecord(folder)).toMatchObject({ signalBoot, signalSocket: 'signal.sock' });
});

it('reads the other stamps beside a damaged one, and names that until it is written again', async () => {
  const stamp = { epoch: 0, version: 7 };
  const stamps = new StampFiles(folder);
  await stamps.read();
  await stamps.write('shop', stamp);
  writeFileSync(join(folder, 'stamps/blog.json'), '');
  expect(await stamps.read()).toEqual([['shop', stamp]]);
  expect(stamps.examine()).toMatchObject([{ level: 'fail', text: expect.stringContaining('stamps/blog.json') }]);
  await stamps.write('blog', stamp);
  expect(stamps.examine()).toEqual([]);
});

it('starts with no stamps when their folder cannot be made, and says so at the first write', async () => {
  writeFileSync(join(folder, 'stamps'), 'not a folder');
  const stamps = new StampFiles(folder);
  expect(await stamps.read()).toEqual([]);
  await expect(stamps.write('shop', { epoch: 0, version: 1 })).rejects.toThrow('ENOTDIR');
  expect(stamps.examine()).toMatchObject([{ level: 'fail', text: expect.stringContaining('stamps/shop.json') }]);
});

it.each([
  ['healthy', 1, { success: true }],
  ['silent', 1, null],
  ['signals-once', 1, { success: true }],
  ['signals-once', 2, null],
] as const)('restores the signal of a simulated %s guest in boot %i', async (behaviour, boots, signal) => {
  const sizes = { cpu: 1, ram: 1, root_disk: 1, disk_size: 0 };
  const vm = { host: 'h1', vm: 'vm-a', deployment: 'shop', instance: 'web/a', image: 'app/1', ...sizes };
  const actions = ['start', 'ready', ...(boots > 1 ? ['stop', 'start', 'ready'] : [])];
  const lines = actions.map((action, time) => `${JSON.stringify({ time, action, ...vm, ips: [], disk: null })}\n`);
  writeFileSync(join(folder, 'journal.ndjson'), lines.join(''));
  const hosts = [{ facts: { name: 'h1' } as HostFacts, failCreate: null }];
  const rack = await openSimulatedRack(folder, hosts, () => ({ bootMs: 0, behaviour }));
  expect(rack.hosts[0]!.hypervisor.inventory()).toMatchObject([{ guest: 'up', boots, signal }]);
  rack.close();
});

it('passes over a damaged line of a simulated journal, and drops only an unfinished last one', async () => {
  const path = join(folder, 'lines');
  writeFileSync(path, Buffer.concat([Buffer.from('"é"\n'), Buffer.from([0xff, 0x0a]), Buffer.from('"b"\n"c')]));
  const file = new NdjsonFile(path, z.string());
  const read: string[] = [];
  await file.open((line) => read.push(line));
  file.append('d');
  file.close();
  expect([read, file.examine()]).toMatchObject([['é', 'b'], [{ text: `passed over 1 damaged line in ${path}` }]]);
  expect(readFileSync(path, 'utf8')).toMatch(/\n"b"\n"d"\n$/);
});

describe("a real host's journal", () => {
  const plan = (id: string) =>
    ({ id, addresses: [], launch: { image: { os: 'app', version: '1' }, size: {} } }) as unknown as VmPlan;

  it('keeps its newest lines in two files of bounded size', () => {
    const journal = new HostJournal('h1', folder, 1000);
    for (let i = 0; i < 100; i++) journal.failed(plan(`vm-${i}`));
    expect(readdirSync(folder)).toEqual(['journal.earlier.ndjson', 'journal.ndjson']);
    for (const name of readdirSync(folder)) expect(statSync(join(folder, name)).size).toBeLessThan(1300);
    expect(readFileSync(join(folder, 'journal.ndjson'), 'utf8')).toContain('vm-99');
  });

  it('says so when it cannot be written, and fails nothing', () => {
    mkdirSync(join(folder, 'journal.ndjson'));
    const journal = new HostJournal('h1', folder);
    journal.failed(plan('vm-a'));
    expect(journal.examine()).toMatchObject([{ level: 'warn', text: expect.stringContaining('cannot write') }]);
  });
});
