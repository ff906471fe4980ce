// Builds billet.deb from dist/, with a Node runtime of its own and the systemd units.
import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { CACHE } from '../system-packages.mjs';

const RUNTIME = join(CACHE, 'node-24');
const output = (program, ...args) => execFileSync(program, args, { encoding: 'utf8' });
const copy = (from, to) => cpSync(from, to, { recursive: true, dereference: true });

/** Node and the libraries of its own that it loads, which it finds in ../lib, with their licences. */
function copyRuntime(to) {
  const loaded = output('ldd', join(RUNTIME, 'bin/node'))
    .match(/\/\S+/g)
    .map((path) => resolve(path));
  const files = [
    'bin/node',
    ...loaded.filter((path) => path.startsWith(RUNTIME)).map((path) => `lib/${basename(path)}`),
  ];
  for (const file of files) copy(join(RUNTIME, file), join(to, file));
  for (const record of readdirSync(join(RUNTIME, 'conda-meta')).filter((name) => name.endsWith('.json'))) {
    const {
      name,
      files: own,
      extracted_package_dir: folder,
    } = JSON.parse(readFileSync(join(RUNTIME, 'conda-meta', record), 'utf8'));
    const licences = join(folder, 'info/licenses');
    if (own.some((file) => files.includes(file)) && existsSync(licences)) copy(licences, join(to, 'licences', name));
  }
}

const { version, files } = JSON.parse(readFileSync('package.json', 'utf8'));
const root = mkdtempSync(join(tmpdir(), 'billet-deb-'));
const home = join(root, 'usr/lib/billet');
const bundles = readdirSync('dist').filter((name) => name.endsWith('.js'));
const native = ['libsql', '@libsql/linux-x64-gnu', '@neon-rs/load', 'detect-libc'];
for (const path of [
  'package.json',
  ...files.filter((one) => !one.includes('*') && one !== 'dist/types'),
  ...bundles.map((name) => `dist/${name}`),
  ...native.map((name) => `node_modules/${name}`),
])
  copy(path, join(home, path));
copyRuntime(join(home, 'node'));
copy('infra/systemd', join(root, 'lib/systemd/system'));
copy('infra/debian/billet', join(root, 'usr/bin/billet'));
mkdirSync(join(root, 'DEBIAN'));
for (const script of ['postinst', 'prerm']) copy(`infra/debian/${script}`, join(root, 'DEBIAN', script));
const size = parseInt(output('du', '-sk', root), 10);
const control = readFileSync('infra/debian/control', 'utf8');
writeFileSync(join(root, 'DEBIAN/control'), `${control}Version: ${version}\nInstalled-Size: ${size}\n`);
chmodSync(root, 0o755);
output('chmod', '-R', 'u+w,go-w,a+rX', root);
output('dpkg-deb', '--root-owner-group', '-Zzstd', '-z9', '--build', root, 'billet.deb');
rmSync(root, { recursive: true });
console.log(resolve('billet.deb'));
