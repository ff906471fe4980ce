import {
  type Bus,
  firstSentAt,
  headOf,
  Malformed,
  Overtaken,
  ParkedCommands,
  PROOF_HEADER,
  requireNotOvertaken,
} from '@billet/bus';
import { type Command, type Identity, messageOf, type QueueName } from '@billet/contracts';
import { rejection } from '@billet/narration';
import type { JsMsg } from '@nats-io/jetstream';
import type { Logger } from 'pino';
import type { HeldCommands, HeldCommand } from './held-commands';
import type { Metrics } from '../monitoring/metrics';
import { Proofs } from './proofs';
import { digestOf } from './task-records';

export interface Backoff {
  readonly firstMs: number;
  /** Tries before a command is parked. */
  readonly tries: number;
}

/** About four minutes in all, which outlasts a restart of the store or of another service. */
const BACKOFF: Backoff = { firstMs: 250, tries: 14 };
const LONGEST_WAIT_MS = 30_000;
/** A command that has waited this long behind others is parked at its first failure, before JetStream would drop it. */
const LONGEST_HELD_MS = 5 * 60_000;

/** What a command's handler gets beside it. `sender` is absent if the actor is only what the command says. */
export interface Delivery {
  readonly sender?: Identity;
}

export interface RunnerOptions {
  readonly bus: Bus;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly backoff?: Backoff;
  /** Absent in a service that has no store. */
  readonly proofs?: Proofs;
}

/** Tries a command until it is accepted or parked. It keeps its place meanwhile, so that no later one overtakes it. */
export class CommandRunner {
  constructor(
    private readonly queue: QueueName,
    private readonly handle: (command: Command, delivery: Delivery) => Promise<unknown>,
    private readonly options: RunnerOptions,
  ) {}

  async run(held: HeldCommand, queue: HeldCommands): Promise<void> {
    const { log, metrics, backoff = BACKOFF } = this.options;
    // The command has outlived every service that took it, so it may be what kills them.
    if (held.message.info.deliveryCount > backoff.tries)
      return this.park(held.message, `It was delivered ${backoff.tries} times.`, held.command);
    for (let tries = 1; await queue.waitForTurn(held); tries++) {
      try {
        await this.attempt(held);
        held.message.ack();
        metrics.commands.inc({ outcome: 'taken' });
        return await this.answerAgain(held);
      } catch (error) {
        const hopeless = error instanceof Malformed || error instanceof Overtaken;
        if (hopeless || tries >= backoff.tries || Date.now() - held.heldSince > LONGEST_HELD_MS)
          return this.park(held.message, messageOf(error), held.command);
        metrics.commands.inc({ outcome: 'retried' });
        log.warn(
          { task: held.command.id },
          `a command on ${held.message.subject} will be tried again: ${messageOf(error)}`,
        );
        await held.pause(Math.min(backoff.firstMs * 2 ** (tries - 1), LONGEST_WAIT_MS));
      }
    }
    // The command is handed back, so that the replica which now leads gets it at once.
    if (held.released) held.message.nak();
  }

  /** `command` is absent if the message is malformed. */
  async park(message: JsMsg, reason: string, command?: Command): Promise<void> {
    const { bus, log, metrics } = this.options;
    const sentAt = firstSentAt(message.headers) ?? message.time.getTime();
    await new ParkedCommands(bus.connection).add(this.queue, message, reason, sentAt);
    message.ack();
    metrics.commands.inc({ outcome: 'parked' });
    const { id } = headOf(message);
    log.error({ task: id }, `parked a command from ${message.subject}: ${reason}`);
    if (id === null) return;
    const view = rejection(
      command ?? { id, type: 'unknown', actor: 'unknown' },
      `The command was parked. ${reason}`,
      Date.now(),
    );
    bus.publish({ kind: 'task', body: { ...view, digest: command && digestOf(command) } });
  }

  /**
   * Answers a repeat that came during the last try, since it may have missed the answer. Later repeats queue by
   * themselves.
   */
  private async answerAgain(held: HeldCommand): Promise<void> {
    held.release();
    if (held.askedAgain) await this.deliver(held).catch(() => undefined);
  }

  private async attempt(held: HeldCommand): Promise<void> {
    const sentAt = firstSentAt(held.message.headers);
    if (sentAt !== null) await requireNotOvertaken(this.options.bus, held.command, sentAt);
    held.askedAgain = false;
    await this.deliver(held);
  }

  private async deliver({ command, message }: HeldCommand): Promise<void> {
    const proof = message.headers?.get(PROOF_HEADER);
    await this.handle(command, { sender: proof ? await this.options.proofs?.verify(proof, message.data) : undefined });
  }
}
