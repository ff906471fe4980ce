import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

const UNITS_TO_START = 'start units:';

/** Stand-ins for what reaches outside a machine's folder. */
const PRELUDE = `set -euo pipefail
chown() { :; }
systemctl() { shift 2; echo "${UNITS_TO_START} $*"; }
scp() {
  local to=\${!#}; to=\${to#root@}
  local root=$MACHINES/\${to%%:*}
  cp "\${@:1:$#-1}" "$root\${to#*:}"
  find "$root/etc" -name bus.conf -exec sed -i "s|\\"/var/|\\"$root/var/|" {} +
}
`;

/** A network namespace, with a folder for its /etc and /var, that runs the shipped systemd units' own commands. */
export class Machine {
  readonly root: string;
  removed = false;
  private readonly units = new Map<string, { child: ChildProcess; ended: Promise<unknown> }>();

  constructor(
    readonly address: string,
    readonly namespace: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.root = join(env.MACHINES ?? '', address);
    mkdirSync(join(this.root, 'etc/billet'), { recursive: true });
  }

  async run(script: string): Promise<string> {
    const args = ['netns', 'exec', this.namespace, 'bash', '-c', PRELUDE + this.rooted(script)];
    const { stdout } = await promisify(execFile)('ip', args, { cwd: this.root, env: this.env, timeout: 300_000 }).catch(
      (error: unknown) => {
        const { stdout: said, stderr } = error as { stdout: string; stderr: string };
        throw new Error(`On ${this.address}:\n${script}\n${said.slice(-3000)}${stderr}`);
      },
    );
    for (const line of stdout.split('\n').filter((one) => one.startsWith(UNITS_TO_START)))
      for (const unit of line.split(' ').slice(2)) this.start(unit);
    return stdout;
  }

  start(unit: string): void {
    const [name = '', instance] = unit.split('@');
    const text = readFileSync(`infra/systemd/${name}${instance ? '@' : ''}.service`, 'utf8').replaceAll(
      '%i',
      instance ?? '',
    );
    const setting = (key: string): string[] =>
      Array.from(this.rooted(text).matchAll(new RegExp(`^${key}=(.*)$`, 'gm')), (line) => line[1] ?? '');
    for (const folder of setting('StateDirectory')) mkdirSync(join(this.root, 'var/lib', folder), { recursive: true });
    this.spawn(
      unit,
      ['env', ...setting('Environment'), ...setting('ExecStart').join().split(' ')],
      setting('WorkingDirectory')[0],
    );
  }

  spawn(unit: string, command: readonly string[], cwd = this.root): void {
    const log = openSync(this.logFile(unit), 'a');
    const child = spawn('ip', ['netns', 'exec', this.namespace, ...command], {
      cwd,
      env: this.env,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.units.set(unit, { child, ended: once(child, 'exit') });
    // As Restart=always does, for one that gave up by itself.
    child.on(
      'exit',
      (status) => status === 1 && setTimeout(() => this.removed || this.spawn(unit, command, cwd), 1000).unref(),
    );
  }

  signal(unit: string, signal: NodeJS.Signals): void {
    this.units.get(unit)?.child.kill(signal);
  }

  async kill(unit: string, signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.signal(unit, signal);
    await this.units.get(unit)?.ended;
  }

  /** Its JSON lines. */
  log(unit: string): Record<string, unknown>[] {
    const lines = readFileSync(this.logFile(unit), 'utf8').split('\n').slice(0, -1);
    return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line) as Record<string, unknown>);
  }

  private logFile(unit: string): string {
    return join(this.root, `${unit}.log`);
  }

  private rooted(text: string): string {
    return text
      .replace(/(?<![:\w])\/(etc|var\/lib)\/billet/g, (path) => this.root + path)
      .replaceAll('/usr/lib/billet', resolve('.'));
  }
}
