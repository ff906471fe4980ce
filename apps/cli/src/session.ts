import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import { BusUnreachable, Malformed, Unanswered } from '@billet/bus';
import { BilletClient, findBus, readCredentials } from '@billet/client';
import {
  BadInput,
  type Credentials,
  messageOf,
  nameSchema,
  type QueryDraft,
  type QueryName,
  Refused,
  type Reply,
} from '@billet/contracts';
import { type Globals, UsageError } from './options';
import { Output } from './output';

export function checkedName(text: string, what: string): string {
  const { error } = nameSchema.safeParse(text);
  if (error) throw new UsageError(`The ${what} "${text}" ${error.issues[0]?.message ?? ''}.`);
  return text;
}

/** The output, flags and connection of one run of a command. It connects when it first needs to. */
export class Session {
  readonly out: Output;
  /** Text to keep in view below the log while a task is followed. */
  aside: (() => string) | null = null;
  /** Whether a person is there to read a plan and answer. With input or output redirected, the caller is a script. */
  readonly onTerminal = isatty(0) && isatty(1) && isatty(2);
  private connecting: Promise<BilletClient> | undefined;

  constructor(readonly globals: Globals) {
    this.out = new Output(globals.json === true);
  }

  /** The deployment named with -d. Null means all of them. */
  get anyDeployment(): string | null {
    return this.globals.deployment ? checkedName(this.globals.deployment, 'deployment') : null;
  }

  /** The deployment named with -d, or else the only one. */
  async deployment(): Promise<string> {
    if (this.anyDeployment !== null) return this.anyDeployment;
    const names = (await this.ask('deployments', {})).map(({ name }) => name);
    if (names.length === 1 && names[0] !== undefined) return names[0];
    throw new UsageError(
      `Say which deployment, with -d NAME. ${names.length > 0 ? `There are: ${names.join(', ')}` : 'There are none yet'}.`,
    );
  }

  get credentials(): Credentials | undefined {
    return this.globals.credentials ? readCredentials(this.globals.credentials) : undefined;
  }

  async client(): Promise<BilletClient> {
    return (this.connecting ??= BilletClient.connect(findBus(this.credentials)));
  }

  async ask<Name extends QueryName>(name: Name, query: QueryDraft<Name>, timeoutMs?: number): Promise<Reply<Name>> {
    return (await this.client()).bus.ask(name, query, timeoutMs);
  }

  async confirm(question: string): Promise<void> {
    if (this.globals.nonInteractive) return;
    process.stderr.write(`${question} [y/N] `);
    const lines = createInterface({ input: process.stdin, terminal: false });
    const { value: answer = null } = (await lines[Symbol.asyncIterator]().next()) as { value?: string };
    lines.close();
    if (answer === null)
      throw new Refused('\nThere is nobody to ask, so nothing was done. Add -n to go ahead without asking.');
    if (!/^y(es)?$/i.test(answer.trim())) throw new Refused('Nothing was done.');
  }

  async close(): Promise<void> {
    await (await this.connecting?.catch(() => undefined))?.close();
  }
}

function wordsFor(error: unknown): string {
  if (error instanceof BusUnreachable && !error.secured) {
    return `No cluster is running. ${error.message}\nStart one with "billet up --detach", or set BILLET_CREDENTIALS to reach a fleet.`;
  }
  return error instanceof Unanswered
    ? `${error.message} Check that the conductor, the scheduler and the host's agent are running.`
    : messageOf(error);
}

export async function runCommand(globals: Globals, command: (session: Session) => Promise<void> | void): Promise<void> {
  const session = new Session(globals);
  try {
    await command(session);
  } catch (error) {
    session.out.complain(wordsFor(error));
    session.out.result({ error: wordsFor(error).trim(), problems: error instanceof BadInput ? error.problems : [] });
    process.exitCode = error instanceof BadInput || error instanceof UsageError || error instanceof Malformed ? 2 : 1;
  }
  await session.close();
  // A service that failed to start may have left timers behind. Output is flushed first.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
