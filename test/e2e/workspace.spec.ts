import { spawnSync } from 'node:child_process';
import { slowCases } from '../support/slow';

const run = (program: string, args: string[], options: object = {}) =>
  spawnSync(program, args, {
    encoding: 'utf8',
    env: { ...process.env, NX_DAEMON: 'false', TSESTREE_SINGLE_RUN: 'false' },
    ...options,
  });

describe('module boundaries', () => {
  // The rule passes everything, with only a warning, until Nx has made its project graph.
  beforeAll(() => expect(run('node_modules/.bin/nx', ['show', 'projects']).status).toBe(0));

  it.each(
    slowCases([
      ['libs/core/fleet/src/index.ts', ['@billet/event-store', '@nestjs/common', 'node:fs']],
      ['apps/conductor/src/index.ts', ['@billet/scheduler']],
      ['apps/cli/src/main.ts', ['@billet/conductor', '@nestjs/core']],
      ['apps/dashboard/src/main.tsx', ['@billet/bus', 'mongodb']],
      ['test/checker/index.ts', ['@billet/deployment', '@billet/contracts', '../support/world']],
      ['test/checker/promises/floor.ts', ['@billet/fleet', '../../../libs/core/deployment/src/gate/floor']],
      ['libs/core/deployment/src/state/evolve.ts', ['../reconcile/desired-changes', '../rollout/released-spec']],
    ]),
  )('%s may not import %j', (file, imports) => {
    const input = imports.map((name) => `import '${name}';\n`).join('');
    const { stdout } = run(
      'node_modules/.bin/eslint',
      ['--format', 'json', '--config', 'test/support/boundaries.config.mjs', '--stdin', '--stdin-filename', file],
      { input },
    );
    const [{ messages }] = JSON.parse(stdout) as [{ messages: { line: number; ruleId: string }[] }];
    expect(
      messages.filter(({ ruleId }) => /boundaries|restricted-imports/.test(ruleId)).map(({ line }) => line),
    ).toEqual(imports.map((_, i) => i + 1));
  });
});

it('set-up prints the command to run when it cannot install', () => {
  expect(run(process.execPath, ['infra/setup.mjs', '--guests'], { env: { PATH: '/nowhere' } })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(
      /sudo apt-get update && sudo apt-get install -y --no-install-recommends .*qemu-system-x86 qemu-utils xorriso/,
    ),
  });
});
