import { STREAMS } from '@billet/contracts';
import { JetStreamApiCodes, JetStreamApiError, type JetStreamManager, RetentionPolicy } from '@nats-io/jetstream';
import { nanos, type NatsConnection } from '@nats-io/transport-node';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

/** A command that nobody took is not carried out long after its sender gave up. */
export const COMMAND_LIFE_MS = 10 * MINUTE_MS;
/**
 * JetStream drops a message whose `Nats-Msg-Id` it has seen within this window, on any subject. Billet tells a repeat from
 * another command under the same id, and answers both, so the window is the least that NATS allows.
 */
const DUPLICATE_WINDOW = { least: nanos(100), default: nanos(2 * MINUTE_MS) };

/** None of them is the truth, so each is bounded, and all can be wiped. */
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

/** A request that an election swallows is better asked again than waited for. */
export const QUICKLY = { timeout: 2000, checkAPI: false };

/** A cluster keeps three, and so outlives any one server. */
export const copiesOn = ({ info }: NatsConnection): number => (info?.cluster ? 3 : 1);

/** Makes the streams that are missing, and leaves an operator's changes to the others alone. */
export async function ensureStreams(connection: NatsConnection, manager: JetStreamManager): Promise<void> {
  for (const key of ['commands', 'events', 'parked'] as const) {
    const { name, subjects } = STREAMS[key];
    try {
      const { config } = await manager.streams.info(name);
      // As 0.2.0 made it.
      if (key === 'commands' && config.duplicate_window === DUPLICATE_WINDOW.default)
        await manager.streams.update(name, { duplicate_window: DUPLICATE_WINDOW.least });
    } catch (error) {
      if (!(error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound)) throw error;
      await manager.streams.add({ name, subjects: [subjects], num_replicas: copiesOn(connection), ...SETTINGS[key] });
    }
  }
}
