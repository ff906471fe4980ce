import { LEASE_BUCKET } from '@billet/contracts';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { type KV, Kvm } from '@nats-io/kv';
import type { NatsConnection } from '@nats-io/transport-node';
import { copiesOn, QUICKLY } from './streams';

export const LEASE_MS = 8000;

const STREAM = `KV_${LEASE_BUCKET}`;

/** One replica's lease in JetStream KV, and the leases of the others of its service. */
export class Lease {
  private bucket: KV | null = null;
  private readonly prefix: string;

  constructor(
    private readonly connection: NatsConnection,
    private readonly service: string,
    private readonly replica: string,
  ) {
    this.prefix = `$KV.${LEASE_BUCKET}.${service}.`;
  }

  /**
   * Renews this replica's lease, and returns the replicas that hold one. After a fault the bucket is made again, in
   * case the bus was wiped.
   */
  async renew(): Promise<string[]> {
    const { connection, prefix } = this;
    try {
      const settings = { ttl: LEASE_MS, replicas: copiesOn(connection), max_bytes: 2 ** 20 };
      this.bucket ??= await new Kvm(jetstream(connection, QUICKLY)).create(LEASE_BUCKET, settings);
      await this.bucket.put(`${this.service}.${this.replica}`, '');
      // The keys are read from the bucket's stream in one request. Listing them through KV would create a consumer.
      const manager = await jetstreamManager(connection, QUICKLY);
      const { state } = await manager.streams.info(STREAM, { subjects_filter: `${prefix}*` });
      return Object.keys(state.subjects ?? {}).map((subject) => subject.slice(prefix.length));
    } catch (error) {
      this.bucket = null;
      throw error;
    }
  }

  async giveUp(): Promise<void> {
    const manager = await jetstreamManager(this.connection, QUICKLY);
    await manager.streams.purge(STREAM, { filter: this.prefix + this.replica });
  }
}
