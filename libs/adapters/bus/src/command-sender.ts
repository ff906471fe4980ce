import { randomBytes } from 'node:crypto';
import { type TaskView, taskViewSchema } from '@billet/contracts';
import type { Msg } from '@nats-io/transport-node';
import type { Bus } from './bus';
import { type Destination, throughGateway } from './senders';
import { unwrap } from './wire';

export interface OutgoingCommand {
  readonly id: string;
  /** The subject of the command's queue. */
  readonly subject: string;
  readonly payload: Uint8Array;
  /** Absent if the command is malformed. */
  readonly digest: string | undefined;
}

const NO_RESPONDERS = 503;

/**
 * Sends one command, as often as it is told to, and passes on what is heard of it. A person's command goes through the
 * gateway. A fleet-wide one goes straight to its queue if the bus or the services are too old to have that.
 */
export class CommandSender {
  private gateway: (Destination & { readonly reply: string }) | null = null;
  private readonly closers: (() => void)[] = [];

  constructor(
    private readonly bus: Bus,
    private readonly command: OutgoingCommand,
    private readonly hear: (answer: TaskView | Error) => void,
  ) {
    const { id, subject, digest } = command;
    if (bus.team === null) {
      // Another sender may have picked the same id, and its updates come on the same subject.
      const updates = bus.subscribe('task', { id }, (update) => (update.digest ?? digest) === digest && hear(update));
      this.closers.push(() => updates.unsubscribe(), bus.onForbidden(subject, hear));
    }
    if (!bus.sender) return;
    const replies = bus.connection.subscribe(bus.newInbox(), {
      callback: (error, reply) => void (error ?? this.take(reply)),
    });
    this.gateway = { ...throughGateway(bus.sender, subject), reply: replies.getSubject() };
    this.closers.push(
      () => replies.unsubscribe(),
      bus.onForbidden(this.gateway.subject, (error) => (bus.team === null ? this.sendToQueue() : hear(error))),
    );
  }

  send(): void {
    const { bus, command, gateway } = this;
    if (gateway)
      bus.connection.publish(gateway.subject, command.payload, { reply: gateway.reply, headers: gateway.labels });
    else bus.connection.publish(command.subject, command.payload);
  }

  close(): void {
    for (const close of this.closers) close();
  }

  private sendToQueue(): void {
    this.gateway = null;
    this.send();
  }

  private take(reply: Msg): void {
    if (reply.headers?.code === NO_RESPONDERS) return void (this.bus.team === null && this.sendToQueue());
    try {
      this.hear(taskViewSchema.parse(unwrap(reply.string())));
    } catch (error) {
      this.hear(error as Error);
    }
  }
}

/** An id for a command, which becomes its task's. */
export const newTaskId = (): string => randomBytes(6).toString('hex');
