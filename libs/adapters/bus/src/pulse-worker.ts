// The entry point of the thread that answers for a replica whose own thread is busy. It loads as little as it can.
import { workerData } from 'node:worker_threads';
import { connect } from '@nats-io/transport-node';
import { type BusAddress, connectionOptions } from './address';

export interface PulseSettings {
  readonly address: BusAddress;
  readonly subject: string;
  /** The time on the monotonic clock, in nanoseconds, until which to answer. The replica's own thread keeps moving it. */
  readonly until: BigInt64Array;
}

const { address, subject, until } = workerData as PulseSettings;
const connection = await connect({ ...connectionOptions(address, 'pulse', 'service'), waitOnFirstConnect: true });
connection.subscribe(subject, {
  callback: (error, message) => {
    if (!error && process.hrtime.bigint() < Atomics.load(until, 0)) message.respond('{"result":{}}');
  },
});
