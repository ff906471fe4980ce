import { type QueueName, STREAMS } from '@billet/contracts';
import type { JetStreamManager, MsgRequest, NextMsgRequest } from '@nats-io/jetstream';

const { name: STREAM } = STREAMS.commands;

/**
 * A command's place in its queue. `behind`: an older one is with another replica, or is being redelivered. `gone`: it
 * was acknowledged, or has expired.
 */
export type Place = 'next' | 'behind' | 'gone';

/** Reads JetStream's work queue, which keeps each command until it is acknowledged. */
export class CommandQueue {
  /** Every message up to this sequence number was acknowledged. After a crash NATS may still keep some of them. */
  private ackFloor = 0;

  constructor(
    private readonly manager: JetStreamManager,
    private readonly name: QueueName,
  ) {}

  /**
   * Where a command stands among those on its subject. Older ones that the caller holds are skipped, since it orders
   * those itself.
   */
  async placeOf({ subject, seq }: { subject: string; seq: number }, isHeld: (seq: number) => boolean): Promise<Place> {
    for (let from = Math.min(this.ackFloor + 1, seq); ;) {
      // The server takes this request, though the client's types have it only for direct gets.
      const request: NextMsgRequest = { seq: from, next_by_subj: subject };
      const oldest = await this.manager.streams.getMessage(STREAM, request as MsgRequest);
      if (!oldest || oldest.seq > seq) return 'gone';
      if (oldest.seq === seq) return 'next';
      if (!isHeld(oldest.seq)) {
        this.ackFloor = (await this.manager.consumers.info(STREAM, this.name)).ack_floor.stream_seq;
        if (oldest.seq > this.ackFloor) return 'behind';
      }
      from = oldest.seq + 1;
    }
  }
}
