import { STREAMS } from '@billet/contracts';
import { JetStreamApiCodes, JetStreamApiError, type JetStreamManager, RetentionPolicy } from '@nats-io/jetstream';
import { nanos, type NatsConnection } from '@nats-io/transport-node';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** How long a command stays queued, so that it is not carried out long after its sender gave up. */
export const COMMAND_LIFE_MS = 10 * MINUTE_MS;
/**
 * JetStream drops a message whose `Nats-Msg-Id` it has seen within this window, on any subject. Billet has to see both
 * a repeat and another command under the same id, so it uses the shortest window that NATS allows.
 */
const DUPLICATE_WINDOW = { least: nanos(100), default: nanos(2 * MINUTE_MS) };

/** The store is the truth, so every JetStream stream is bounded, and can be wiped. */
const SETTINGS = {
  commands: {
    retention: RetentionPolicy.Workqueue,
    max_age: nanos(COMMAND_LIFE_MS),
    max_bytes: 128 * 2 ** 20,
    duplicate_window: DUPLICATE_WINDOW.least,
  },
  events: { max_age: nanos(DAY_MS), max_bytes: 256 * 2 ** 20 },
  parked: { max_age: nanos(14 * DAY_MS), max_bytes: 64 * 2 ** 20 },
};

/** A short timeout for JetStream requests. One that is lost in an election is better asked again than waited for. */
export const QUICKLY = { timeout: 2000, checkAPI: false };

/** How many copies of a stream to keep. Three in a NATS cluster, so that it outlives any one server. */
export const copiesOn = ({ info }: NatsConnection): number => (info?.cluster ? 3 : 1);

/** Makes the streams that are missing, and leaves an operator's changes to the others alone. */
export async function ensureStreams(connection: NatsConnection, manager: JetStreamManager): Promise<void> {
  for (const key of ['commands', 'events', 'parked'] as const) {
    const { name, subjects } = STREAMS[key];
    try {
      const { config } = await manager.streams.info(name);
      // 0.2.0 made the stream with the default window.
      if (key === 'commands' && config.duplicate_window === DUPLICATE_WINDOW.default)
        await manager.streams.update(name, { duplicate_window: DUPLICATE_WINDOW.least });
    } catch (error) {
      if (!(error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound)) throw error;
      await manager.streams.add({ name, subjects: [subjects], num_replicas: copiesOn(connection), ...SETTINGS[key] });
    }
  }
}
