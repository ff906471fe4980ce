import { Worker } from 'node:worker_threads';
import { Bus } from '@billet/bus';
import { type Server, startNats } from '@billet/testing/servers';
import { eventually } from '@billet/testing/wait';
import { pino } from 'pino';
import { PulseThread } from './pulse-thread';
import { Pulses } from './pulses';

const SCRIPT = new URL('../../../../../dist/pulse-worker.js', import.meta.url);

let nats: Server;
let bus: Bus;
let pulses: Pulses;
/** How many pulses each replica has been sent, and the ones that answer. */
let sent: Record<string, number>;
let answering: Set<string>;

const threadOf = () => new PulseThread(SCRIPT, nats, pino({ enabled: false }));
async function afterPulsesTo(replica: string, count: number) {
  const before = sent[replica] ?? 0;
  await eventually(() => sent[replica]! >= before + count);
}

beforeEach(async () => {
  nats = await startNats();
  bus = await Bus.connect(nats, 'test', 'client');
  [sent, answering] = [{}, new Set(['self', 'peer'])];
  bus.connection.subscribe('billet.replica.*.pulse', {
    callback: (_, message) => {
      const replica = message.subject.split('.')[2]!;
      sent[replica] = (sent[replica] ?? 0) + 1;
      if (answering.has(replica)) message.respond('{"result":{}}');
    },
  });
  pulses = new Pulses('self', bus, threadOf(), () => undefined);
});

afterEach(async () => {
  await Promise.all([pulses.stop(), bus.close()]);
  await nats.stop();
});

it('finds a replica that stops answering, but not one that never has, and takes it back', async () => {
  pulses.watch(['self', 'peer', 'of-an-earlier-version']);
  await afterPulsesTo('peer', 2);
  answering.delete('peer');
  await eventually(() => pulses.hangs('peer'));
  expect(pulses.hangs('of-an-earlier-version')).toBe(false);
  answering.add('peer');
  await eventually(() => !pulses.hangs('peer'));
});

it("answers from a thread, while the replica's own is busy", async () => {
  const thread = threadOf();
  await eventually(() => {
    thread.vouchFor('busy');
    return bus.ask('replicaPulse', { replica: 'busy' }, 200).catch(() => null);
  });
  // This thread blocks until another one has had its answer.
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const asker = `const { url, answered } = require('node:worker_threads').workerData;
    require('@nats-io/transport-node').connect({ servers: url }).then(async (connection) => {
      await connection.request('billet.replica.busy.pulse', '{}', { timeout: 60000 });
      Atomics.store(answered, 0, 1);
      Atomics.notify(answered, 0);
      await connection.close();
    });`;
  thread.vouchFor('busy');
  new Worker(asker, { eval: true, workerData: { url: nats.url, answered } });
  Atomics.wait(answered, 0, 0, 60_000);
  expect(answered[0]).toBe(1);
  await thread.stop();
});
