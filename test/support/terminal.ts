import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { BILLET, type Billet } from './billet';
import { eventually } from './wait';

export interface Terminal {
  /** Resolves with the screen once the command asks a question, or has ended without one. */
  asked(): Promise<string>;
  answer(text: string): Promise<{ status: number | null; screen: string }>;
  readonly ended: Promise<{ status: number | null; screen: string }>;
}

/** Runs the command on a real pseudo-terminal. */
export function onTerminal({ folder, env }: Billet, ...args: string[]): Terminal {
  const words = [process.execPath, BILLET, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  const child = spawn('script', ['-qec', `stty cols 200 rows 50; ${words.join(' ')}`, '/dev/null'], {
    cwd: folder,
    env: { ...env, TERM: 'xterm' },
  });
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
  const screen = (): string => stripVTControlCharacters(output).replaceAll('\r', '');
  const ended = once(child, 'close').then(([status]) => ({ status: status as number | null, screen: screen() }));
  return {
    ended,
    async asked() {
      await eventually(() => output.includes('[y/N]') || child.exitCode !== null);
      return screen();
    },
    answer(text) {
      child.stdin.write(`${text}\n`);
      return ended;
    },
  };
}
