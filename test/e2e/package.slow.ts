import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Billet } from '../support/billet';

/* Both install what is committed. */

const packed = (folder: string) => {
  execFileSync('git', ['clone', '--quiet', resolve('.'), 'clone'], { cwd: folder });
  const said = execFileSync('npm', ['pack', '--silent'], { cwd: join(folder, 'clone'), encoding: 'utf8' });
  return join(folder, 'clone', said.trim().split('\n').at(-1)!);
};

it.each([
  ['npm pack', packed, ['--offline', '--cache', 'empty-cache']],
  ['a git URL', () => `git+file://${resolve('.')}`, []],
])('installed from %s, outside the checkout, it runs the demo', (_, source, flags) => {
  const { folder, env } = new Billet();
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, args, { cwd: folder, env, encoding: 'utf8' });
  const billet = join(folder, 'global/bin/billet');
  try {
    run('npm', 'install', '--global', '--prefix', join(folder, 'global'), ...flags, source(folder));
    run('rm', '-rf', 'clone');
    expect(existsSync(join(folder, 'global/lib/node_modules/billet/infra/systemd/billet-agent.service'))).toBe(true);
    expect(run(billet, 'demo')).toMatch(/In all: [\d,]+ requests, 0 failed/);
  } finally {
    if (existsSync(billet)) run(billet, 'down');
    execFileSync('rm', ['-rf', folder]);
  }
});
