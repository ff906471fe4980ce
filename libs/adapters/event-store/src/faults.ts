import { DEPLOYMENT_STREAMS, messageOf, Refused } from '@billet/contracts';

/* Faults that asking again does not cure. A command that meets one is refused with its cause. */

/** The store's disk is full, and it took none of the write. */
export class StoreFull extends Refused {
  readonly fact: string;

  constructor(where: string) {
    const fact = `The disk that holds ${where} is full.`;
    super(`${fact} Guests keep running. Free some space, then run the command again.`);
    this.fact = fact;
  }
}

export class StoreDamaged extends Refused {
  constructor(
    where: string,
    readonly detail: string,
  ) {
    super(`The store ${where} is damaged: ${detail}. Put back a good copy, or run "billet restore" with a backup.`);
  }
}

export const describeStream = (stream: string): string =>
  stream.startsWith(DEPLOYMENT_STREAMS) ? `deployment ${stream.slice(DEPLOYMENT_STREAMS.length)}` : `the ${stream}`;

/** The store answers, but this one stream cannot be read or worked on. Other streams are not affected. */
export class BrokenStream extends Refused {
  static unreadable(stream: string, version: number, cause: unknown): BrokenStream {
    const what = `The events of ${describeStream(stream)} cannot be read from version ${version} on`;
    return new BrokenStream(`${what}: ${briefly(cause)}.`, { cause });
  }

  static crashed(stream: string, cause: unknown): BrokenStream {
    return new BrokenStream(`Billet fails while it works on ${describeStream(stream)}: ${briefly(cause)}.`, { cause });
  }
}

const briefly = (cause: unknown): string =>
  (cause instanceof StoreDamaged ? cause.detail : messageOf(cause))
    .replace(/\s+/g, ' ')
    .slice(0, 300)
    .replace(/\.$/, '');
