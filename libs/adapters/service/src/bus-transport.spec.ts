import { once } from 'node:events';
import { Bus, type Caller, Unanswered } from '@billet/bus';
import { type Body, type FleetCommand, Refused, STREAMS, type TaskView } from '@billet/contracts';
import { startNats, type Server } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { Controller, Module } from '@nestjs/common';
import { Ctx } from '@nestjs/microservices';
import { pino } from 'pino';
import { type RunningService, startService } from './application';
import { OnCommand, OnNotice, OnQuery } from './routes';

let handle: (command: FleetCommand) => Promise<void>;
let heard: string[];

@Controller()
class TestController {
  @OnCommand('scheduler')
  take(command: FleetCommand) {
    return handle(command);
  }

  @OnNotice('deleteDisk')
  deleteDisk({ disk }: Body<'deleteDisk'>) {
    heard.push(disk);
  }

  @OnQuery('heads')
  async heads(@Ctx() { left }: Caller) {
    heard.push('began');
    await once(left, 'abort');
    heard.push('given up');
    return [];
  }

  @OnQuery('console')
  console({ vm }: { vm: string }) {
    if (vm === 'missing') throw new Refused('no such VM');
    return { text: 'é'.repeat(Number(vm)) };
  }
}

@Module({ controllers: [TestController] })
class TestModule {}

let nats: Server;
let bus: Bus;
let service: RunningService;

const start = () =>
  startService(
    { bus: nats, log: pino({ enabled: false }) },
    { service: 'test', module: TestModule, shared: true, hosts: ['h1.example'], backoff: { firstMs: 10, tries: 3 } },
  );
const post = (id: string, more: object = {}) =>
  jetstream(bus.connection).publish(
    'billet.command.fleet',
    JSON.stringify({ id, type: 'delete-disk', disk: 'd', ...more }),
  );
const manager = () => jetstreamManager(bus.connection);
const queued = async () => (await (await manager()).streams.info(STREAMS.commands.name)).state.messages;
const parked = (seq: number) =>
  eventually(async () => (await manager()).streams.getMessage(STREAMS.parked.name, { seq }));

beforeEach(async () => {
  heard = [];
  handle = async ({ id }) => void heard.push(id);
  nats = await startNats();
  bus = await Bus.connect(nats, 'test', 'client');
  service = await start();
});

afterEach(async () => {
  await service.close();
  await bus.close();
  await nats.stop();
});

describe('commands', () => {
  it('are acknowledged only once their handler has finished, and go one at a time', async () => {
    const finishers: (() => void)[] = [];
    handle = () => new Promise((resolve) => finishers.push(resolve));
    await post('first');
    await post('second');
    await eventually(
      async () =>
        (await (await manager()).consumers.info(STREAMS.commands.name, 'scheduler')).num_ack_pending === 2 &&
        finishers.length > 0,
    );
    expect([await queued(), finishers.length]).toEqual([2, 1]);
    finishers[0]!();
    await eventually(async () => (await queued()) === 1 && finishers.length === 2);
    finishers[1]!();
  });

  it('wait on the bus while no service runs', async () => {
    await service.close();
    await post('early');
    service = await start();
    expect(await eventually(() => heard[0])).toBe('early');
  });

  it('come again after a failure, and are parked after too many', async () => {
    handle = async ({ id }) => {
      heard.push(id);
      if (id === 'poison' || heard.filter((one) => one === id).length === 1) throw new Error('the store is away');
    };
    await post('poison');
    await post('unlucky');
    const message = await parked(1);
    await eventually(async () => (await queued()) === 0);
    expect(heard.sort()).toEqual(['poison', 'poison', 'poison', 'unlucky', 'unlucky']);
    expect([message.json(), message.header.get('Billet-Reason')]).toMatchObject([
      { id: 'poison' },
      'the store is away',
    ]);
  });

  it('that make no sense are parked at once, and their sender is told', async () => {
    const told: TaskView[] = [];
    bus.subscribe('task', { id: 'odd' }, (task) => told.push(task));
    await jetstream(bus.connection).publish('billet.command.fleet', '{"secret": ');
    await post('odd', { disk: 7 });
    await post('fine');
    expect(await eventually(() => heard[0] && told[0])).toMatchObject({
      state: 'rejected',
      error: expect.stringContaining('disk: '),
    });
    expect([(await parked(1)).header.get('Billet-Reason'), heard]).toEqual(['The message is not JSON.', ['fine']]);
  });

  it('flow again after their stream is deleted', async () => {
    await (await manager()).streams.delete(STREAMS.commands.name);
    await eventually(() => post('after'));
    expect(await eventually(() => heard[0])).toBe('after');
  });
});

it("hears a notice only on its own host's subject, and only if the body names that host", async () => {
  const { connection } = bus;
  connection.publish('billet.host.h2.delete-disk', JSON.stringify({ host: 'h2', disk: 'other-host' }));
  connection.publish('billet.host.h1~example.delete-disk', JSON.stringify({ host: 'h2', disk: 'forged' }));
  connection.publish('billet.host.h1~example.delete-disk', JSON.stringify({ host: 'h1.example', disk: '../escape' }));
  bus.publish({ kind: 'deleteDisk', body: { host: 'h1.example', disk: 'ours' } });
  await eventually(() => heard.length);
  expect(heard).toEqual(['ours']);
});

it('answers a query with its result, in parts if need be, or with its error', async () => {
  const ask = (vm: string, host = 'h1.example') => bus.ask('console', { host, vm });
  expect((await ask('5000000')).text === 'é'.repeat(5_000_000)).toBe(true);
  await expect(ask('missing')).rejects.toEqual(new Refused('no such VM'));
  await expect(ask('1', 'h2')).rejects.toBeInstanceOf(Unanswered);
});

it.each(['calls it off', 'disconnects'])('gives up a long query whose sender %s, and no other', async (how) => {
  const [leaver, off] = [await Bus.connect(nats, 'test', 'client'), new AbortController()];
  const asked = [bus.ask('heads', {}, 60_000), leaver.ask('heads', {}, 60_000, off.signal)];
  for (const one of asked) one.catch(() => undefined);
  await eventually(() => heard.length === 2);
  if (how === 'disconnects') await leaver.close();
  else off.abort();
  await eventually(() => heard.length > 2);
  await expect(asked[1]).rejects.toThrow();
  await leaver.close();
  expect(heard).toEqual(['began', 'began', 'given up']);
});

it('has its subscriptions, though it loses its connection while it makes them', async () => {
  const { connection } = bus;
  const got: string[] = [];
  connection.subscribe('probe', { callback: (_, message) => void got.push(message.string()) });
  const [flushed, subscribed] = [connection.flush(), bus.subscribed()];
  await Promise.all([expect(flushed).rejects.toThrow('disconnected'), connection.reconnect(), subscribed]);
  connection.publish('probe', 'heard');
  await eventually(() => got.length > 0);
});
