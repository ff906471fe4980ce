import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { CephSettings } from '@billet/contracts';
import { z } from 'zod';

type Tool = 'ceph' | 'ceph-conf' | 'rados' | 'rbd';

/** Ceph's tools wait for ever for a cluster that does not answer. */
const ANSWER_MS = 15_000;

interface ToolRun {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

class ToolFailed extends Error {
  constructor(
    message: string,
    readonly status: number | null,
  ) {
    super(message);
  }
}

/** The tools exit with the number of the system's error, here ENOENT. */
const isNotThere = (error: unknown): boolean =>
  error instanceof ToolFailed && error.status === 2 && !/connect|keyring|conf|opening pool/i.test(error.message);

/** Null if the work's image is not there. */
export async function unlessAbsent<T>(work: Promise<T>): Promise<T | null> {
  return work.catch((error: unknown) => {
    if (isNotThere(error)) return null;
    throw error;
  });
}

const statusSchema = z.object({ watchers: z.array(z.object({ address: z.string() })) });

/** Runs Ceph's own tools as one user. They read the key from its keyring, so Billet never holds it. */
export class CephTools {
  constructor(readonly settings: CephSettings) {}

  async run(tool: Tool, args: readonly string[], { timeoutMs = ANSWER_MS, signal }: ToolRun = {}): Promise<string> {
    const { config, user } = this.settings;
    const child = spawn(
      'setpriv',
      ['--pdeathsig', 'SIGKILL', '--', tool, '--conf', config, '--name', `client.${user}`, ...args],
      {
        env: { PATH: process.env.PATH, LC_ALL: 'C' },
        stdio: ['ignore', 'pipe', 'pipe'],
        killSignal: 'SIGKILL',
        timeout: timeoutMs,
        signal,
      },
    );
    let [output, said] = ['', ''];
    child.stdout.on('data', (text) => (output += String(text)));
    child.stderr.on('data', (text) => (said = (said + String(text)).slice(-4000)));
    const [status] = (await once(child, 'close')) as [number | null];
    if (status === 0) return output;
    if (status === 127) throw new Error(`${tool} is not installed. On Debian, run: sudo apt-get install ceph-common`);
    if (child.killed) throw new Error(`Ceph did not answer within ${timeoutMs / 1000} seconds`);
    // The lines of Ceph's log begin with the time, and the tool's own words come last.
    const words = said
      .trim()
      .split(/[\r\n]+/)
      .filter((line) => !/^\d{4}-/.test(line));
    throw new ToolFailed(words.slice(-2).join(' ').slice(0, 500) || `${tool} failed`, status);
  }

  /** The peers that have the image open for writing. */
  async clientsOf(image: string): Promise<string[]> {
    const status = await unlessAbsent(this.json('rbd', ['status', image], statusSchema));
    return status?.watchers.map(({ address }) => address) ?? [];
  }

  async json<T>(tool: Tool, args: readonly string[], schema: z.ZodType<T>, options?: ToolRun): Promise<T> {
    return schema.parse(JSON.parse(await this.run(tool, ['--format', 'json', ...args], options)));
  }
}
