import type { MessagePort, Worker } from 'node:worker_threads';
import { BadInput, NotFound, type Problem, Refused } from '@billet/contracts';
import { BrokenStream, StoreDamaged } from '@billet/event-store';
import { type BirpcReturn, createBirpc } from 'birpc';

/** The errors whose class a caller acts on, the narrowest first. A copy between threads would lose it. */
const CLASSES = [BrokenStream, StoreDamaged, NotFound, Refused, BadInput];

interface SentError {
  readonly kind: number;
  readonly error: unknown;
  readonly problems?: readonly Problem[];
}

/** birpc carries what a function threw in `e`. */
interface Message<Thrown> {
  readonly e?: Thrown;
}

function serialize(message: Message<unknown>): Message<SentError> {
  const { e: error } = message;
  if (error === undefined) return message as Message<never>;
  const kind = CLASSES.findIndex((one) => error instanceof one);
  return { ...message, e: { ...(error as object), kind, error } };
}

function deserialize(message: Message<SentError>): Message<unknown> {
  if (!message.e) return message;
  const { kind, error, ...fields } = message.e;
  const known = CLASSES[kind];
  return {
    ...message,
    e: known ? Object.assign(Object.setPrototypeOf(error, known.prototype) as Error, fields) : error,
  };
}

/** Lets two threads call each other's functions. */
export const channelOver = <Theirs extends object, Ours extends object>(
  port: Worker | MessagePort,
  ours: Ours,
): BirpcReturn<Theirs, Ours> =>
  createBirpc<Theirs, Ours>(ours, {
    post: (message) => port.postMessage(message),
    on: (take) => port.on('message', take),
    serialize,
    deserialize,
    timeout: -1,
  });
