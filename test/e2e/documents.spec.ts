import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { VERSION } from '@billet/contracts';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { Billet } from '../support/billet';
import { manifest } from '../support/fixtures';

/* What Billet publishes about itself: schemas, types, completion, and the examples in its manual. */

const billet = new Billet();
const run = (program: string, args: string[], cwd = '.') =>
  promisify(execFile)(program, args, {
    cwd,
    env: { ...billet.env, TMPDIR: billet.folder, PATH: `${resolve('node_modules/.bin')}:${process.env.PATH}` },
  });
const read = (file: string) => readFileSync(file, 'utf8');

afterAll(async () => {
  await billet.ok('down');
  billet.removeFolder();
});

it.each(['openapi', 'asyncapi', 'manifest', 'cloud-config'])(
  'docs/schemas/%s.json is current; "npm run schemas" writes it',
  async (name) => {
    expect(JSON.parse(read(`docs/schemas/${name}.json`))).toEqual(await billet.json('schema', name));
  },
);

it('has one version', () => expect(JSON.parse(read('package.json')).version).toBe(VERSION));

it('has no link in its manual to a file or a heading that does not exist', () => {
  const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync('docs').map((name) => join('docs', name))];
  const anchorsOf = (page: string) =>
    Array.from(read(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = pages
    .filter((page) => page.endsWith('.md'))
    .flatMap((page) =>
      Array.from(read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g), ([, path, anchor]) => ({
        page,
        file: path ? join(dirname(page), path) : page,
        anchor,
      })),
    );
  expect(links.length).toBeGreaterThan(100);
  expect(
    links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor))),
  ).toEqual([]);
});

it('runs the four deploys of docs/api.md', async () => {
  const blocks = Array.from(read('docs/api.md').matchAll(/```sh\n(.*?)```/gs), ([, block]) => block);
  await run('bash', ['-e', '-c', blocks.join('\n')]);
  expect(await billet.json('deployments')).toMatchObject(
    ['cli', 'http', 'nats', 'typed'].map((way) => ({ name: `by-${way}`, running: 4 })),
  );
});

describe('the JSON Schemas', () => {
  const ajv = new Ajv({ strictTypes: false });
  const [isManifest, isConfig] = ['manifest', 'cloud-config'].map((name) =>
    ajv.compile(JSON.parse(read(`docs/schemas/${name}.json`))),
  );

  it('take every example', () => {
    const files = readdirSync('examples', { recursive: true, encoding: 'utf8' }).filter((name) =>
      name.endsWith('.yml'),
    );
    const checked = files.flatMap((name) => {
      const data = parse(read(join('examples', name)), { merge: true });
      const valid = data.instance_groups ? isManifest : data.azs ? isConfig : null;
      return valid ? [[name, valid(data) || valid.errors]] : [];
    });
    expect(checked.length).toBeGreaterThan(8);
    expect(checked.filter(([, verdict]) => verdict !== true)).toEqual([]);
  });

  it.each([
    [{ instances: '((count))', update: '((update))', surge: null, env: { any: 1 } }, true],
    [{ lifecycle: 'errand', instances: undefined }, true],
    [{ instances: -1 }, false],
    [{ instances: undefined }, false],
    [{ surgee: true }, false],
    [{ update: { strategy: 'sideways' } }, false],
    [{ networks: 'default' }, false],
  ])('judge a group with %j as %s', (fields, verdict) =>
    expect(isManifest(JSON.parse(JSON.stringify(manifest(fields))))).toBe(verdict),
  );
});

it("types another project's use of the client", async () => {
  const project = join(billet.folder, 'project');
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  symlinkSync(resolve('.'), join(project, 'node_modules/billet'));
  const lines = [
    "import { connect } from 'billet';",
    'const billet = await connect();',
    "export const names: string[] = (await billet.ask('hosts', {})).map(({ name }) => name);",
    "await billet.submit({ type: 'scale', deployment: 'shop', group: 'web', count: 3 });",
    "await billet.submit({ type: 'scale', deployment: 'shop', group: 'web', count: 'three' });",
    "export const wrong: number[] = (await billet.ask('hosts', {})).map(({ name }) => name);",
  ];
  billet.write(lines.join('\n'), 'project/use.mts');
  const flags = ['--noEmit', '--pretty', 'false', '--strict', '--skipLibCheck', '--module', 'nodenext', 'use.mts'];
  const { stdout } = await run('tsc', flags, project).catch((error: { stdout: string }) => error);
  expect(stdout.match(/^\S+(?=,\d+\): error)/gm)).toEqual(['use.mts(5', 'use.mts(6']);
});

it.each([
  ['dep', 'deploy deployments'],
  ['-d shop roll', 'rollback'],
  ['drain h1 --in', '--in-place'],
  ['serve c', 'conductor compute-agent'],
  ['serve conductor --log-level w', 'warn'],
  ['deploy sh', ''],
  ['run-', ''],
])('bash completes "billet %s" with "%s"', async (line, offered) => {
  const script =
    'source <(billet completion bash); COMP_WORDS=(billet $0); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _billet; echo "${COMPREPLY[*]}"';
  expect((await run('bash', ['-c', script, line])).stdout.trim()).toBe(offered);
});
