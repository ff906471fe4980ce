import { type Bus, PROOF_HEADER } from '@billet/bus';
import type { Command, Identity, TaskView } from '@billet/contracts';
import { BUS, digestOf, Proofs } from '@billet/service';
import { headers } from '@nats-io/transport-node';
import { Inject, Injectable } from '@nestjs/common';

/** Longer than a client waits before it sends a command again, so that no answer falls between two tries. */
const LISTEN_MS = 3000;

/** Queues a command for its sender, and listens for its task. */
@Injectable()
export class CommandRelay {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Proofs) private readonly proofs: Proofs,
  ) {}

  /** Resolves to null if the task is not heard of in time. `sender` is absent if nothing has proved it. */
  async relay(
    subject: string,
    bytes: Uint8Array,
    command: Command,
    sender: Identity | undefined,
  ): Promise<TaskView | null> {
    const labels = headers();
    if (sender) labels.set(PROOF_HEADER, await this.proofs.sign(sender, bytes));
    const digest = digestOf(command);
    return new Promise((resolve) => {
      const end = (task: TaskView | null): void => {
        clearTimeout(timer);
        updates.unsubscribe();
        resolve(task);
      };
      const timer = setTimeout(end, LISTEN_MS, null).unref();
      const updates = this.bus.subscribe('task', { id: command.id }, (task) => task.digest === digest && end(task));
      this.bus.connection.publish(subject, bytes, { headers: labels });
    });
  }
}
