// Takes a fresh clone to a working `billet`. Each step is skipped when what it rests on has not changed.
// --guests: QEMU has to be there. --tests: so do MongoDB, MinIO, Ceph and Chromium. --peers: so do the benchmarks' peers.
// --stock: so does what builds a Debian disk image. --deb: so does the Node runtime of the Debian package.
// --lab: so does Docker Compose. --package: only build, for npm to pack.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { unlinkTemporaryClone } from './global-install.mjs';
import {
  hasModule,
  IMAGE_TOOLS,
  installConda,
  installDebian,
  missing,
  PROGRAMS,
  TEST_TOOLS,
} from './system-packages.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function giveUp(message) {
  console.error(message);
  process.exit(1);
}

function hashOf(files) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(`${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

async function unlessDone(marker, hash, step) {
  if (existsSync(marker) && readFileSync(marker, 'utf8') === hash) return;
  await step();
  writeFileSync(marker, hash);
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19))
  giveUp(`Billet needs Node 20.19 or later, and this is ${process.versions.node}.`);

const hasRbdDriver = () => /formats:.* rbd\b/.test(spawnSync('qemu-img', ['--help'], { encoding: 'utf8' }).stdout);

const asked = (flag) => process.argv.includes(flag);
const toRun = (
  asked('--package')
    ? []
    : [
        installDebian([
          ...missing({
            ...PROGRAMS,
            ...(asked('--stock') && IMAGE_TOOLS),
            ...((asked('--tests') || asked('--peers')) && TEST_TOOLS),
          }),
          ...(asked('--tests') && !hasRbdDriver() ? ['qemu-block-extra'] : []),
          ...(asked('--stock') && !existsSync('/usr/share/OVMF') ? ['ovmf'] : []),
          ...(asked('--peers')
            ? ['nova', 'msgpack'].filter((one) => !hasModule(one)).map((one) => `python3-${one}`)
            : []),
        ]),
        (asked('--tests') || asked('--peers')) && installConda('mongodb', 'mongod', ['mongodb']),
        (asked('--tests') || asked('--peers')) && installConda('minio', 'minio', ['minio-server']),
        asked('--deb') && installConda('node-24', 'node', ['nodejs=24']),
        asked('--lab') && installConda('compose', 'docker-compose', ['docker-compose=2']),
        asked('--peers') && installConda('peers', 'kube-scheduler', ['nomad', 'kubernetes-server', 'etcd']),
      ]
).filter(Boolean);
if (toRun.length > 0) {
  const advice = `Some programs are missing, and could not be installed. Run:\n\n${toRun.map((line) => `  ${line}`).join('\n')}\n`;
  // A bare set-up goes on, since a build needs none of them.
  if (process.argv.length > 2) giveUp(advice);
  console.error(advice);
}

await unlessDone('node_modules/.billet-installed', hashOf(['package-lock.json']), () => {
  // npm has just done it, or is in the middle of it.
  if (asked('--package') && existsSync('node_modules/esbuild')) return;
  console.error('Installing npm packages');
  // None of the packages needs its install script, and some of those would want a compiler.
  const { status } = spawnSync(
    'npm',
    // A global install from a git URL passes its own settings down.
    [
      'ci',
      '--global=false',
      '--prefix=.',
      '--dry-run=false',
      '--include=dev',
      '--ignore-scripts',
      '--prefer-offline',
      '--loglevel=error',
    ],
    { stdio: ['ignore', 2, 2] },
  );
  if (status !== 0) giveUp('npm ci failed.');
});

const sources = ['apps', 'libs', 'test/bench', 'test/support']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((file) => /\.(tsx?|css|html|svg)$/.test(file) && !file.endsWith('.spec.ts'))
  .sort();
const id = hashOf([...sources, 'infra/build.mjs', 'package-lock.json']);
await unlessDone('dist/.built', id, async () => (await import('./build.mjs')).buildAll());
if (asked('--package') || asked('--tests'))
  await unlessDone('dist/.typed', id, async () => (await import('./build.mjs')).buildTypes());

rmSync('node_modules/.bin/billet', { force: true });
symlinkSync('../../dist/billet.js', 'node_modules/.bin/billet');
if (asked('--package')) unlinkTemporaryClone();
