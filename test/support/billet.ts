import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

/** Tests and benchmarks run from the root of the checkout. */
export const BILLET = resolve('dist/billet.js');

export interface Run {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  readonly output: { stdout: string; stderr: string };
  readonly ended: Promise<Run>;
}

/** The built command, in a scratch folder of its own, with none of the caller's Billet settings. */
export class Billet {
  readonly folder = mkdtempSync(join(tmpdir(), 'billet-test-'));
  readonly home = join(this.folder, 'home');
  readonly env: NodeJS.ProcessEnv;
  /** A command that runs it, as in another network namespace. */
  prefix: string[] = [];
  nodeFlags: string[] = [];
  /** The `billet.js` that is run from now on, as of another version. */
  build = BILLET;
  private files = 0;

  constructor(env: Readonly<Record<string, string>> = {}) {
    // Reading extra certificates takes Node a fifth of a short command's time, and no test needs the caller's.
    const inherited = Object.entries(process.env).filter(([key]) => !/^(BILLET_|NODE_EXTRA_CA_CERTS$)/.test(key));
    this.env = { ...Object.fromEntries(inherited), BILLET_HOME: this.home, ...env };
  }

  write(content: object | string, name = `file-${++this.files}.yml`): string {
    writeFileSync(
      join(this.folder, name),
      typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content, null, 1),
    );
    return name;
  }

  start(...args: string[]): Running {
    return this.startUnder(this.prefix, args);
  }

  startUnder(prefix: readonly string[], args: readonly string[]): Running {
    const [program = '', ...rest] = [...prefix, process.execPath, ...this.nodeFlags, this.build, ...args];
    const child = spawn(program, rest, { cwd: this.folder, env: this.env });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const)
      child[name].setEncoding('utf8').on('data', (text: string) => (output[name] += text));
    return {
      child,
      output,
      ended: once(child, 'close').then(([status]) => ({ status: status as number | null, ...output })),
    };
  }

  run(...args: string[]): Promise<Run> {
    const { child, ended } = this.start(...args);
    child.stdin.end();
    return ended;
  }

  async ok(...args: string[]): Promise<string> {
    const { status, stdout, stderr } = await this.run(...args);
    if (status !== 0) throw new Error(`billet ${args.join(' ')} exited with ${String(status)}:\n${stdout}${stderr}`);
    return stdout;
  }

  async json<T = Record<string, unknown>[]>(...args: string[]): Promise<T> {
    return JSON.parse(await this.ok('--json', ...args)) as T;
  }

  removeFolder(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
