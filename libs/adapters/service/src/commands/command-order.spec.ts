import { Bus, ensureStreams } from '@billet/bus';
import { type Command, type FleetCommand, STREAMS } from '@billet/contracts';
import { type Server, startNats } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import { AckPolicy, jetstream, jetstreamManager } from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { Controller, Module } from '@nestjs/common';
import { pino } from 'pino';
import { type RunningService, startService } from '../application';
import { OnCommand } from '../routes';

const { name: STREAM } = STREAMS.commands;

let nats: Server;
let bus: Bus;
let services: RunningService[];
/** Runs before a command counts as applied, and may hold it up or fail it. */
let before: (id: string) => unknown;
let applied: string[];

const isApart = ({ id }: Command) => id.startsWith('apart');

@Controller()
class TestController {
  @OnCommand('scheduler', (later, earlier) => isApart(later) === isApart(earlier))
  async take({ id }: FleetCommand) {
    await before(id);
    applied.push(id);
  }
}

@Module({ controllers: [TestController] })
class TestModule {}

async function start() {
  const blueprint = { service: 'test', module: TestModule, shared: true, backoff: { firstMs: 50, tries: 20 } };
  services.push(await startService({ bus: nats, log: pino({ enabled: false }) }, blueprint));
}

const post = (id: string) =>
  jetstream(bus.connection).publish('billet.command.fleet', JSON.stringify({ id, type: 'healing', on: true }));
const manager = () => jetstreamManager(bus.connection);
const untilSettled = () => eventually(async () => (await (await manager()).streams.info(STREAM)).state.messages === 0);
const untilDelivered = (seq: number) =>
  eventually(async () => (await (await manager()).consumers.info(STREAM, 'scheduler')).delivered.stream_seq >= seq);

/** Fails one command until the function that it returns is called. */
function failing(which: string) {
  before = (id) => id === which && Promise.reject(new Error('the store is away'));
  return () => (before = () => undefined);
}

beforeEach(async () => {
  [services, applied, before] = [[], [], () => undefined];
  nats = await startNats();
  bus = await Bus.connect(nats, 'test', 'client');
  await ensureStreams(bus.connection, await manager());
});

afterEach(async () => {
  await Promise.all(services.map((service) => service.close()));
  await bus.close();
  await nats.stop();
});

it('keeps a later command behind one that is being tried again', async () => {
  await start();
  const mend = failing('older');
  await post('older');
  await untilDelivered((await post('newer')).seq);
  mend();
  await untilSettled();
  expect(applied).toEqual(['older', 'newer']);
});

it('keeps a later command behind one that a lost replica held', async () => {
  const settings = { filter_subject: 'billet.command.fleet', ack_policy: AckPolicy.Explicit, ack_wait: nanos(3000) };
  await (await manager()).consumers.add(STREAM, { durable_name: 'scheduler', ...settings });
  await post('older');
  const lostReplica = await jetstream(bus.connection).consumers.get(STREAM, 'scheduler');
  expect((await lostReplica.next())?.json()).toMatchObject({ id: 'older' });
  await post('newer');
  await start();
  await untilSettled();
  expect(applied).toEqual(['older', 'newer']);
});

it('keeps the order when the lead moves in the middle of a retry', async () => {
  await start();
  await start();
  const mend = failing('older');
  await post('older');
  await untilDelivered((await post('newer')).seq);
  await services[0]!.close();
  mend();
  await untilSettled();
  expect(applied).toEqual(['older', 'newer']);
});

it("does not apply a sender's repeat after a later command", async () => {
  await start();
  const mend = failing('older');
  for (const id of ['older', 'newer']) await post(id);
  await untilDelivered((await post('older')).seq);
  mend();
  await untilSettled();
  expect(applied.slice(applied.indexOf('newer'))).toEqual(['newer']);
  expect(applied[0]).toBe('older');
});

it('lets a command pass a slow one that it does not depend on', async () => {
  await start();
  let finish = () => {};
  before = (id) => id === 'apart-1' && new Promise<void>((resolve) => (finish = resolve));
  for (const id of ['apart-1', 'apart-2', 'other']) await post(id);
  const passed = await eventually(() => applied.length > 0 && [...applied], 20_000).finally(() => finish());
  await untilSettled();
  expect([passed, applied]).toEqual([['other'], ['other', 'apart-1', 'apart-2']]);
});
