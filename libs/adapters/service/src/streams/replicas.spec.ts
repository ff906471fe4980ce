import { Bus } from '@billet/bus';
import { type Server, startNats } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import { jetstreamManager } from '@nats-io/jetstream';
import { Inject, Injectable, Module } from '@nestjs/common';
import fc from 'fast-check';
import { pino } from 'pino';
import { startService } from '../application';
import { ownersAmong, Replicas } from './replicas';
import { SelfChecks } from '../monitoring/self-checks';

it('moves only the partitions of a member that comes or goes', () => {
  const property = fc.property(fc.uniqueArray(fc.uuid(), { minLength: 2, maxLength: 6 }), ([leaver, ...rest]) => {
    const [before, after] = [ownersAmong([leaver, ...rest]), ownersAmong(rest)];
    expect(new Set(before).size).toBe(rest.length + 1);
    expect(before.filter((owner, at) => owner !== leaver && owner !== after[at])).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 10 });
});

describe('on a real bus', () => {
  let nats: Server;
  const made: Member[] = [];

  @Injectable()
  class Member {
    constructor(
      @Inject(Replicas) readonly replicas: Replicas,
      @Inject(SelfChecks) readonly selfChecks: SelfChecks,
    ) {
      made.push(this);
    }
  }

  @Module({ providers: [Member] })
  class TestModule {}

  async function start(lines: string[] = []) {
    const log = pino({}, { write: (line) => void lines.push(line) });
    const listen = { host: '127.0.0.1', port: 0 };
    const service = await startService(
      { bus: nats, log, listen, bundle: new URL('../../../../../dist/', import.meta.url) },
      { service: 'test', module: TestModule, shared: true },
    );
    return { ...service, ...made.at(-1)! };
  }

  beforeEach(async () => (nats = await startNats()));
  afterEach(() => nats.stop());

  it('replicas agree on who has what, also when the leases are wiped, and hand over when they end', async () => {
    const [first, second] = [await start(), await start()];
    const both = [first.replicas.id, second.replicas.id];
    await eventually(() => first.replicas.members.length === 2);
    const keys = Array.from({ length: 50 }, (_, n) => `deployment-${n}`);
    expect([first.replicas.leads, second.replicas.leads]).toEqual([true, false]);
    expect(keys.filter((key) => first.replicas.owns(key) === second.replicas.owns(key))).toEqual([]);

    let changes = 0;
    for (const { replicas } of [first, second]) replicas.onChange(() => changes++);
    const bus = await Bus.connect(nats, 'test', 'client');
    const { streams } = await jetstreamManager(bus.connection);
    await streams.delete('KV_BILLET_LEASES');
    await eventually(async () => (await streams.info('KV_BILLET_LEASES')).state.num_subjects === 2);
    await bus.close();
    expect([changes, second.replicas.members]).toEqual([0, both]);

    await first.close();
    await eventually(() => second.replicas.leads && keys.every((key) => second.replicas.owns(key)));
    await second.close();
  });

  it('replicas keep their work while the lease bucket takes no writes, for longer than a lease', async () => {
    const lines: string[] = [];
    const [first, second] = [await start(lines), await start()];
    await eventually(() => first.replicas.members.length === 2);
    let changes = 0;
    for (const { replicas } of [first, second]) replicas.onChange(() => changes++);
    const bus = await Bus.connect(nats, 'test', 'client');
    const { streams } = await jetstreamManager(bus.connection);
    await streams.update('KV_BILLET_LEASES', { max_msg_size: 1, subjects: ['elsewhere'] });
    await eventually(async () => (await streams.info('KV_BILLET_LEASES')).state.messages === 0);
    expect([lines.join().includes('cannot renew its lease'), changes, first.replicas.leads]).toEqual([true, 0, true]);
    await Promise.all([bus.close(), first.close(), second.close()]);
  });

  it('a replica is ready until a check fails, and gives up its work when it is off the bus', async () => {
    const lines: string[] = [];
    const { replicas, selfChecks, close } = await start(lines);
    const { port } = lines.map((line) => JSON.parse(line)).find(({ address }) => address).address;
    const get = (path: string) =>
      fetch(`http://127.0.0.1:${port}${path}`).then(async (one) => `${one.status} ${await one.text()}`);
    expect(await get('/readyz')).toBe('200 ok\n');
    expect(await get('/metrics')).toMatch(/^billet_replicas 1$[^]*process_resident_memory_bytes/m);
    selfChecks.add('store', () => Promise.reject(new Error('no primary')));
    expect([await get('/readyz'), await get('/livez')]).toEqual(['503 no primary\n', '200 ok\n']);

    const { stop } = nats;
    nats = { ...nats, stop: async () => undefined };
    await stop();
    await eventually(() => !replicas.owns('any'));
    expect(await get('/readyz')).toMatch(/^503 the bus/);
    await close();
  });
});
