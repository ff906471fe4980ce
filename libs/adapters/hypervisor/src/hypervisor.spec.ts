import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { once } from 'node:events';
import { hashOf, type HostFacts, LIMITS, sha256 } from '@billet/contracts';
import { journalEntrySchema, type VmPlan, type VmState } from '@billet/host';
import { guestsUnder } from '@billet/testing/guest-processes';
import { fromGuest } from '@billet/testing/tiny-guest';
import { blobs, chunkOf, HTTP_CHECK, IMAGE, planOf } from '@billet/testing/vm-plans';
import { eventually } from '@billet/testing/wait';
import type { Hypervisor, Supplies } from './hypervisor';
import { bestAccelerator, runsGuests } from './qemu/host/accelerator';
import { ImageCache } from './qemu/disks/image-cache';
import { prepareDisk } from './qemu/disks/preparation';
import { QemuHypervisor } from './qemu/qemu-hypervisor';
import { openSimulatedRack } from './simulated/simulated-rack';
import { slow } from '@billet/testing/slow';

let folder: string;
let fetched: string[];
let changes: VmState[];
let opened: Hypervisor[];

const supplies: Supplies = {
  chunk: async (kind, hash, index) => {
    fetched.push(`${kind} ${index}`);
    return chunkOf(hash, index);
  },
  offerImage: () => undefined,
  disksOf: () => opened[0]!.disks!,
  backups: () => Promise.reject(new Error('there is no backup store')),
};

/** The path has a comma and a space, and is too long for a socket. */
const dataOf = (name: string) => join(folder, `a, b ${'long'.repeat(30)}`, name);

async function adopted(hypervisor: Hypervisor) {
  opened.push(hypervisor);
  await hypervisor.adopt((state) => changes.push(state));
  return hypervisor;
}

const qemu = async (name = 'h1') =>
  adopted(
    new QemuHypervisor(
      {
        name,
        az: 'z1',
        capacity: { cpu: 1, ram: 1, disk: 1 },
        networks: null,
        dataFolder: dataOf(name),
        accelerator: await bestAccelerator(),
        forwardAddress: '127.0.0.1',
      },
      supplies,
    ),
  );

async function simulated() {
  const rack = await openSimulatedRack(
    dataOf('h1'),
    [{ facts: { name: 'h1' } as HostFacts, failCreate: null }],
    () => ({ bootMs: 10, behaviour: 'healthy', ports: [8080, 8081], paths: ['/'] }),
  );
  return adopted(rack.hosts[0]!.hypervisor);
}

const reported = (id: string, wanted: Partial<VmState>) =>
  eventually(() =>
    changes.findLast(
      (state) => state.id === id && Object.entries(wanted).every(([key, value]) => Reflect.get(state, key) === value),
    ),
  );

const journalled = () =>
  readFileSync(join(dataOf('h1'), 'journal.ndjson'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => journalEntrySchema.parse(JSON.parse(line)));

const stateWhen = (hypervisor: Hypervisor, test: (state: VmState) => unknown) =>
  eventually(() => hypervisor.inventory().find(test));

const faultsOf = async (hypervisor: Hypervisor) =>
  (await hypervisor.examine()).map(({ text }) => text).filter((text) => text.startsWith('cannot'));

async function booted(hypervisor: Hypervisor, plan: VmPlan) {
  await hypervisor.create(plan);
  const { boots } = await hypervisor.start(plan);
  return reported(plan.id, { guest: 'up', boots });
}

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'billet-hypervisor-'));
  [fetched, changes, opened] = [[], [], []];
});

afterEach(async () => {
  await Promise.all(opened.map((hypervisor) => hypervisor.close()));
  for (const pid of guestsUnder(folder).values()) process.kill(pid, 'SIGKILL');
  rmSync(folder, { recursive: true, force: true });
});

describe.each([
  ['QEMU', qemu],
  ['simulated', simulated],
])('the %s driver', (_, open) => {
  it('takes a VM through its life, with each step safe to repeat, across a restart', async () => {
    const plan = planOf('vm-a');
    let hypervisor = await open();
    const twice = async <T>(step: () => Promise<T>) => [await step(), await step()];
    expect(await twice(() => hypervisor.create(plan))).toMatchObject(
      Array(2).fill({ id: 'vm-a', deployment: 'shop', status: 'off', boots: 0 }),
    );
    expect(await twice(() => hypervisor.start(plan))).toMatchObject(Array(2).fill({ status: 'running', boots: 1 }));
    const { forwards } = await reported('vm-a', { guest: 'up' });

    await hypervisor.close();
    hypervisor = await open();
    expect(hypervisor.inventory()).toMatchObject([
      { id: 'vm-a', deployment: 'shop', status: 'running', boots: 1, guest: 'up', forwards },
    ]);
    expect(await hypervisor.watch(plan)).toMatchObject({ status: 'running', forwards });

    expect(await twice(() => hypervisor.stop('vm-a'))).toMatchObject(Array(2).fill({ status: 'off', boots: 1 }));
    expect(await hypervisor.start(plan)).toMatchObject({ status: 'running', boots: 2 });
    await twice(() => hypervisor.destroy('vm-a'));
    expect([hypervisor.inventory(), await hypervisor.stop('vm-a'), guestsUnder(folder).size]).toEqual([[], null, 0]);
    await expect(hypervisor.console('vm-a')).rejects.toThrow('h1 has no VM vm-a');
    await twice(() => hypervisor.deleteDisk('disk-none'));
    expect(
      journalled()
        .map(({ action }) => action)
        .join(' '),
    ).toMatch(/^start ready stop start (ready )?stop$/);
  });

  slow('tries a changed check beside the one in force, and takes one signal in each boot', async () => {
    const script = `httpd -p 8081 -h /www; echo hello >/www/index.html
      wget -qO- --post-data="$(cat /proc/sys/kernel/random/boot_id)" "$(cat /run/billet/signal-url)/success"`;
    const disk = { id: 'disk-a', size: 16, fresh: true, copyOf: null };
    const plan = (check = HTTP_CHECK, trialCheck?: typeof HTTP_CHECK) =>
      planOf(
        'vm-a',
        script,
        { check, ports: [...new Set([8080, check.port])] },
        { trialCheck, awaitsSignal: true, disk },
      );
    let hypervisor = await open();
    const { forwards, signal } = await booted(hypervisor, plan());
    expect(signal).toMatchObject({ success: true });

    changes = [];
    const mistyped = { ...HTTP_CHECK, path: '/helth' };
    await hypervisor.watch(plan(HTTP_CHECK, mistyped));
    expect(await stateWhen(hypervisor, ({ trial }) => trial?.detail)).toMatchObject({
      guest: 'up',
      trial: { check: hashOf(mistyped), passed: false, detail: 'its health check on port 8080 answers 404' },
    });
    const moved = { ...HTTP_CHECK, port: 8081, healthyAfter: 2, unhealthyAfter: 1 };
    expect((await hypervisor.watch(plan(HTTP_CHECK, moved)))!.trial?.passed).not.toBe(true);
    expect(await stateWhen(hypervisor, ({ trial }) => trial?.passed)).toMatchObject({
      forwards,
      trial: { check: hashOf(moved), detail: null },
    });
    expect(await hypervisor.watch(plan(moved))).toMatchObject({
      guest: 'up',
      trial: undefined,
      forwards: expect.arrayContaining(forwards),
    });
    expect(new Set(changes.map(({ guest }) => guest))).toEqual(new Set(['up']));

    await hypervisor.watch(plan(mistyped));
    await stateWhen(hypervisor, ({ guest }) => guest === 'down');
    await hypervisor.watch(plan());
    await stateWhen(hypervisor, ({ guest }) => guest === 'up');

    await hypervisor.stop('vm-a');
    expect(await hypervisor.start(plan())).toMatchObject({ boots: 2, signal: null });
    const second = await stateWhen(hypervisor, ({ guest }) => guest === 'up');
    expect(second).toMatchObject({ boots: 2, signal: { success: true } });
    await hypervisor.close();
    hypervisor = await open();
    expect(hypervisor.inventory()).toMatchObject([{ boots: 2, signal: second.signal }]);

    await hypervisor.destroy('vm-a');
    await hypervisor.deleteDisk('disk-a');
    expect(journalled()).toMatchObject(
      'start ready unhealthy ready stop start ready stop delete-disk'
        .split(' ')
        .map((action) => ({ action, host: 'h1', vm: 'vm-a', instance: 'web/i', image: 'tiny/1', disk: 'disk-a' })),
    );
  });
});

describe('QEMU', () => {
  it('has a probe that passes where guests do run', async () => {
    expect(await runsGuests('tcg')).toBe(true);
  });

  it('fetches an image once for VMs that ask together, and keeps none that is damaged', async () => {
    const hypervisor = await qemu();
    const damaged = planOf('vm-x');
    damaged.launch.image = { ...damaged.launch.image, sha256: 'b'.repeat(64) };
    blobs.set('b'.repeat(64), IMAGE);
    await expect(hypervisor.create(damaged)).rejects.toThrow(
      `cannot fetch image tiny/1: it arrived with checksum ${sha256(IMAGE)}`,
    );
    await hypervisor.destroy('vm-x');

    fetched = [];
    await Promise.all(['vm-a', 'vm-b'].map((id) => hypervisor.create(planOf(id))));
    await hypervisor.create(planOf('vm-c'));
    expect(fetched.filter((what) => what === 'image 0')).toHaveLength(1);
    expect([readdirSync(join(dataOf('h1'), 'images')), readdirSync(join(dataOf('h1'), 'vms'))]).toEqual([
      [sha256(IMAGE)],
      ['vm-a', 'vm-b', 'vm-c'],
    ]);
  });

  slow("grows the root disk, keeps the guest off its host's loopback, and shuts it down cleanly", async () => {
    const secret = createServer((_, response) => response.end('reached')).listen(0, '127.0.0.1');
    await once(secret, 'listening');
    const { port } = secret.address() as { port: number };
    const hypervisor = await qemu();
    const state = await booted(
      hypervisor,
      planOf(
        'vm-a',
        `cat /sys/block/vda/size >/www/size; for gate in 10.0.2.2 169.254.77.1 169.254.77.2; do timeout 2 wget -qO- http://$gate:${port} || echo blocked; done >/www/host`,
      ),
    ).finally(() => secret.close());
    expect([await fromGuest(state, '/size'), await fromGuest(state, '/host')]).toEqual([
      `${64 * 2048}\n`,
      'blocked\n'.repeat(3),
    ]);
    await hypervisor.stop('vm-a');
    expect(await hypervisor.console('vm-a')).toMatch(/web-0 is up[^]*guest: shutting down/);
  });

  slow(
    "takes a guest's first signal only, with its own token only, also when the agent was away, and calls its drain hook",
    async () => {
      const script = `
      url=$(cat /run/billet/signal-url)
      say() { wget -qO- "$@" 2>&1; }
      mkdir /www/cgi-bin
      cat >/www/cgi-bin/drain <<'END'
#!/bin/sh
echo "hook: $REQUEST_METHOD $(head -c "$CONTENT_LENGTH")" >/dev/console
[ -f /tmp/asked ] || { touch /tmp/asked; echo "Retry-After: 1"; }
echo
END
      chmod +x /www/cgi-bin/drain
      echo "about to signal"
      say "\${url%/*}/${'0'.repeat(32)}/failure" >/www/said
      say --post-data="$(head -c 2000 /dev/zero | tr '\\0' x)" "$url/success" >>/www/said
      say --post-data="changed my mind" "$url/failure" >>/www/said`;
      const plan = planOf('vm-a', script);
      let hypervisor = await qemu();
      await hypervisor.create(plan).then(() => hypervisor.start(plan));
      await hypervisor.close();
      await eventually(async () => (await hypervisor.console('vm-a')).includes('about to signal'));
      hypervisor = await qemu();
      await hypervisor.watch(plan);
      const state = await reported('vm-a', { guest: 'up' });
      expect(await fromGuest(state, '/said')).toMatch(/403 Forbidden\nRecorded.\nThis VM has already signalled/);
      await hypervisor.close();
      hypervisor = await qemu();
      expect(hypervisor.inventory()).toMatchObject([
        { signal: { success: true, reason: 'x'.repeat(LIMITS.signalBytes) } },
      ]);

      await hypervisor.stop('vm-a', {
        hook: { port: 8080, path: '/cgi-bin/drain', timeoutMs: 200_000, reason: 'update' },
        keepConsole: true,
      });
      await hypervisor.destroy('vm-a');
      expect(await hypervisor.console('vm-a')).toMatch(
        /(hook: POST \{"reason":"update","seconds_left":\d+\}\s+){2}guest: shutting down/,
      );
    },
  );

  slow(
    'tells a closed port from an open one, and ends a guest that asks for a day and ignores the power button',
    async () => {
      const hypervisor = await qemu();
      const tcp = (port: number) =>
        planOf(
          'vm-a',
          `killall acpid; mkdir /www/cgi-bin; printf '#!/bin/sh\\necho Retry-After: 86400\\necho\\n' >/www/cgi-bin/never; chmod +x /www/cgi-bin/never`,
          { check: { ...HTTP_CHECK, path: null, port }, ports: [...new Set([port, 8080])], stopTimeoutMs: 300 },
        );
      await booted(hypervisor, tcp(8080));
      await hypervisor.watch(tcp(9));
      expect(await reported('vm-a', { guest: 'down' })).toMatchObject({
        detail: 'its health check on port 9 gets no answer',
        forwards: [{ guest: 9 }, { guest: 8080 }],
      });
      const hook = { port: 8080, path: '/cgi-bin/never', timeoutMs: 1500, reason: 'stop' };
      expect(await hypervisor.stop('vm-a', { hook, keepConsole: false })).toMatchObject({ status: 'off' });
      expect([await hypervisor.console('vm-a'), guestsUnder(folder).size]).toEqual([
        expect.not.stringContaining('shutting down'),
        0,
      ]);
    },
  );

  it('notices a killed process, also one that was killed while no agent ran', async () => {
    const hypervisor = await qemu();
    for (const plan of [planOf('vm-a'), planOf('vm-b')])
      await hypervisor.create(plan).then(() => hypervisor.start(plan));
    process.kill(guestsUnder(folder).get('vm-a')!, 'SIGKILL');
    await reported('vm-a', { status: 'crashed' });
    await hypervisor.close();
    process.kill(guestsUnder(folder).get('vm-b')!, 'SIGKILL');
    await eventually(() => guestsUnder(folder).size === 0);
    expect((await qemu()).inventory()).toMatchObject([{ status: 'crashed' }, { status: 'crashed' }]);
    await qemu();
    expect(journalled().flatMap(({ action, vm }) => (action === 'crash' ? vm : []))).toEqual(['vm-a', 'vm-b']);
  });

  slow('reports a crash that other work, such as a snapshot, was the first to notice', async () => {
    const hypervisor = (await qemu()) as QemuHypervisor;
    await hypervisor.create(planOf('vm-a')).then(() => hypervisor.start(planOf('vm-a')));
    clearInterval(hypervisor['poller']);
    process.kill(guestsUnder(folder).get('vm-a')!, 'SIGKILL');
    await hypervisor['guests'].get('vm-a')!.qemu.waitForExit(60_000);
    await hypervisor['poll']();
    expect(changes.at(-1)).toMatchObject({ status: 'crashed' });
  });

  slow('does not hand a signal that was still on its way to the next boot', async () => {
    // Its first boot signals while the agent is away, and the relay is still trying when the guest is killed.
    const script = `[ -f /var/vcap/store/booted ] && word=second || word=first; touch /var/vcap/store/booted; sync
      [ $word = first ] || sleep 2
      (sleep 1; echo "signalling $word") &
      wget -qO- --post-data=$word "$(cat /run/billet/signal-url)/success"`;
    const plan = planOf('vm-a', script, {}, { disk: { id: 'disk-a', size: 16, fresh: true, copyOf: null } });
    let hypervisor = await qemu();
    await hypervisor.create(plan).then(() => hypervisor.start(plan));
    await hypervisor.close();
    await eventually(async () => (await hypervisor.console('vm-a')).includes('signalling first'));
    process.kill(guestsUnder(folder).get('vm-a')!, 'SIGKILL');
    await eventually(() => guestsUnder(folder).size === 0);
    hypervisor = await qemu();
    await hypervisor.start(plan);
    expect(await stateWhen(hypervisor, ({ signal }) => signal)).toMatchObject({
      boots: 2,
      signal: { reason: 'second' },
    });
  });

  slow(
    'goes on checking a guest whose record cannot be read, leaves its files alone, and gives no other VM its disk',
    async () => {
      const disk = { id: 'disk-a', size: 16, fresh: true, copyOf: null };
      const [plan, rival] = [planOf('vm-a', '', {}, { disk }), planOf('vm-b', '', {}, { disk })];
      let hypervisor = await qemu();
      const { forwards } = await booted(hypervisor, plan);
      await hypervisor.create(rival);
      await hypervisor.close();
      const record = join(dataOf('h1'), 'vms/vm-a/vm.json');
      writeFileSync(record, '{"format": 1, "token": "sec');

      hypervisor = await qemu();
      expect(await faultsOf(hypervisor)).toEqual([
        expect.stringContaining(`cannot read ${record}: its contents are damaged. vm-a still runs`),
      ]);
      await expect(hypervisor.start(rival)).rejects.toThrow('disk disk-a is open in a running VM, vm-a');
      await expect(hypervisor.deleteDisk('disk-a')).rejects.toThrow('open in a running VM');
      changes = [];
      expect(await hypervisor.create({ ...plan, boots: 1 })).toMatchObject({ status: 'running', boots: 1, forwards });
      await reported('vm-a', { guest: 'up', deployment: 'shop' });

      await hypervisor.stop('vm-a');
      await expect(hypervisor.start(plan)).rejects.toThrow(`cannot read ${record}`);
      await hypervisor.destroy('vm-a');
      expect(readFileSync(record, 'utf8')).toBe('{"format": 1, "token": "sec');
      expect(await hypervisor.start(rival)).toMatchObject({ status: 'running' });
      rmSync(join(record, '..'), { recursive: true });
      expect(await faultsOf(hypervisor)).toEqual([]);
    },
  );

  slow('names a damaged disk, image and key, and serves the rest', async () => {
    const earlier = (await qemu()) as QemuHypervisor;
    await earlier.create(planOf('vm-a'));
    for (const id of ['bad', 'good']) await prepareDisk(earlier.sources, { id, size: 16, fresh: true, copyOf: null });
    const [image, key] = [join(dataOf('h1'), 'images', sha256(IMAGE)), join(dataOf('h1'), 'ssh/authority')];
    writeFileSync(earlier.disks.pathOf('bad'), 'not a disk');
    writeFileSync(image, Buffer.alloc(IMAGE.length));
    mkdirSync(join(dataOf('h1'), 'ssh'));
    writeFileSync(key, 'not a key');

    const hypervisor = await qemu();
    expect(await hypervisor.listDisks()).toEqual([
      { id: 'bad', size: 0 },
      { id: 'good', size: 16 },
    ]);
    expect(await faultsOf(hypervisor)).toEqual([expect.stringContaining('bad.qcow2'), expect.stringContaining(key)]);
    rmSync(key);
    blobs.delete(sha256(IMAGE));
    await expect(hypervisor.create(planOf('vm-b')).finally(() => blobs.set(sha256(IMAGE), IMAGE))).rejects.toThrow(
      'cannot fetch image tiny/1',
    );
    expect(await faultsOf(hypervisor)).toContainEqual(expect.stringContaining(image));
    await hypervisor.create(planOf('vm-c'));
    expect([sha256(readFileSync(image)), await faultsOf(hypervisor)]).toEqual([
      sha256(IMAGE),
      [expect.stringContaining('bad.qcow2')],
    ]);
  });

  slow(
    'abandons a create whose image never comes, and a start whose QEMU hangs, and leaves nothing of them',
    async () => {
      const hypervisor = await qemu();
      const { chunk } = supplies;
      const [creating, starting] = [new AbortController(), new AbortController()];
      const asked = new Promise((resolve) => {
        supplies.chunk = (kind, ...rest) => (kind === 'image' ? new Promise(resolve) : chunk(kind, ...rest));
      });
      const create = hypervisor.create(planOf('vm-a'), creating.signal);
      await asked;
      supplies.chunk = chunk;
      creating.abort();
      await expect(create).rejects.toThrow('aborted');
      await hypervisor.destroy('vm-a');

      await hypervisor.create(planOf('vm-b'));
      // QEMU waits for ever to open a pipe that nobody reads.
      execFileSync('mkfifo', [join(dataOf('h1'), 'vms/vm-b/console.log')]);
      const start = hypervisor.start(planOf('vm-b'), starting.signal);
      await eventually(() => readdirSync(join(dataOf('h1'), 'vms/vm-b')).includes('qemu.pid'));
      starting.abort();
      await expect(start).rejects.toThrow('aborted');
      expect([hypervisor.inventory(), guestsUnder(folder).size]).toMatchObject([[{ status: 'off', boots: 0 }], 0]);
      await hypervisor.destroy('vm-b');
      expect(readdirSync(join(dataOf('h1'), 'vms'))).toEqual([]);
    },
  );

  it('never stands an empty disk in for a missing one, nor formats one that is not blank', async () => {
    const hypervisor = await qemu();
    const plan = planOf(
      'vm-a',
      'echo user data ran',
      {},
      { disk: { id: 'disk-a', size: 16, fresh: false, copyOf: null } },
    );
    await hypervisor.create(plan);
    await expect(hypervisor.start(plan)).rejects.toThrow('is missing');

    const path = join(dataOf('h1'), 'disks/disk-a.qcow2');
    await prepareDisk((hypervisor as QemuHypervisor).sources, { ...plan.disk!, fresh: true });
    execFileSync('qemu-io', ['-f', 'qcow2', '-c', 'write -P 7 900k 4k', path]);
    const before = sha256(readFileSync(path));
    await hypervisor.start(plan);
    await expect(hypervisor.deleteDisk('disk-a')).rejects.toThrow('open in a running VM');
    await reported('vm-a', { status: 'crashed' });
    expect(await hypervisor.console('vm-a')).toMatch('cannot mount the persistent disk');
    expect(await hypervisor.console('vm-a')).not.toMatch('user data ran');
    expect(sha256(readFileSync(path))).toBe(before);
  });

  slow("takes an image from the store if another host's copy is damaged, and then offers its own", async () => {
    const offered: string[] = [];
    const cache = new ImageCache(join(folder, 'images'), {
      ...supplies,
      chunk: async (_, hash, index, fromPeers) =>
        fromPeers && index === 1 ? new Uint8Array(LIMITS.chunkBytes).fill(1) : chunkOf(hash, index),
      offerImage: (sum) => offered.push(sum),
    });
    const sum = sha256(IMAGE);
    expect(await cache.chunk(sum, 1)).toBeNull();
    const path = await cache.pathOf(planOf('vm-a').launch.image);
    expect([sha256(readFileSync(path)), offered, sha256((await cache.chunk(sum, 1))!)]).toEqual([
      sum,
      [sum],
      sha256((await chunkOf(sum, 1))!),
    ]);
  });

  slow('goes on with a disk copy that was cut off, and takes no copy that differs', async () => {
    const [source, target] = [(await qemu('h1')) as QemuHypervisor, (await qemu('h2')) as QemuHypervisor];
    await prepareDisk(source.sources, { id: 'old', size: 16, fresh: true, copyOf: null });
    execFileSync('qemu-io', ['-f', 'qcow2', '-c', 'write -P 7 0 3M', source.disks.pathOf('old')]);
    const copy = () =>
      prepareDisk(target.sources, { id: 'new', size: 16, fresh: true, copyOf: { id: 'old', host: 'h1', size: 16 } });
    const read = source.disks.chunk.bind(source.disks);
    const asked: number[] = [];

    source.disks.chunk = async (id, index) => (index === 3 ? new Uint8Array(LIMITS.chunkBytes) : read(id, index));
    await expect(copy()).rejects.toThrow('arrived with checksum');
    source.disks.chunk = (id, index) => (index === 3 ? Promise.reject(new Error('cut off')) : read(id, index));
    await expect(copy()).rejects.toThrow('cut off');
    expect(readdirSync(join(dataOf('h2'), 'disks'))).toEqual(['new.qcow2.part']);
    source.disks.chunk = (id, index) => (asked.push(index), read(id, index));
    await copy();
    expect([asked[0], sha256(readFileSync(target.disks.pathOf('new')))]).toEqual([
      3,
      sha256(readFileSync(source.disks.pathOf('old'))),
    ]);
  });
});
