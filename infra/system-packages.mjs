// Finds the programs that Billet and its tests run, and installs those that are missing.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'billet');

/** Debian's package for each program. */
export const PROGRAMS = {
  'nats-server': 'nats-server',
  'qemu-system-x86_64': 'qemu-system-x86',
  'qemu-img': 'qemu-utils',
  xorriso: 'xorriso',
  resize2fs: 'e2fsprogs',
  socat: 'socat',
  haproxy: 'haproxy',
  'ssh-keygen': 'openssh-client',
  ip: 'iproute2',
  nft: 'nftables',
  dnsmasq: 'dnsmasq-base',
  curl: 'curl',
  openssl: 'openssl',
};

export const TEST_TOOLS = {
  chromium: 'chromium',
  jq: 'jq',
  promtool: 'prometheus',
  'ansible-inventory': 'ansible-core',
  'ceph-mon': 'ceph-mon',
  'ceph-osd': 'ceph-osd',
  rbd: 'ceph-common',
};

export const IMAGE_TOOLS = { mmdebstrap: 'mmdebstrap', mcopy: 'mtools', 'mkfs.vfat': 'dosfstools', sfdisk: 'fdisk' };

function find(program) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin', join(CACHE, 'mongodb/bin')];
  return folders
    .map((folder) => join(folder, program))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

const succeeds = ([program, ...args], stdio = 'inherit') => spawnSync(program, args, { stdio }).status === 0;

/** Returns the command for the user to run, if it could not install them itself. */
export function installDebian(packages) {
  if (packages.length === 0) return null;
  const install = ['apt-get', 'install', '-y', '-qq', '--no-install-recommends', ...packages];
  const asRoot = process.getuid() === 0 ? [] : find('sudo') && ['sudo', ...(process.stdin.isTTY ? [] : ['-n'])];
  console.error(`Installing Debian packages: ${packages.join(', ')}`);
  const quiet = ['inherit', 'ignore', 'inherit'];
  const done =
    asRoot &&
    find('apt-get') &&
    succeeds([...asRoot, 'apt-get', 'update', '-qq'], quiet) &&
    succeeds([...asRoot, 'env', 'DEBIAN_FRONTEND=noninteractive', ...install], quiet);
  return done ? null : `sudo apt-get update && sudo ${install.filter((word) => word !== '-qq').join(' ')}`;
}

export const missing = (programs) => Object.entries(programs).flatMap(([program, name]) => (find(program) ? [] : name));

export const hasModule = (name) => succeeds(['/usr/bin/python3', '-c', `import ${name}`], 'ignore');

const MICROMAMBA_URL = 'https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64';

/** For what Debian does not have. Returns the command for the user to run, if it could not install it itself. */
export function installConda(folder, program, packages) {
  const prefix = join(CACHE, folder);
  const isThere = () => existsSync(join(prefix, 'bin', program));
  if (isThere() || (program === 'mongod' && find(program))) return null;
  const create = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  const manager = ['micromamba', 'mamba', 'conda'].find(find);
  if (!manager)
    return `curl -fLo /tmp/micromamba ${MICROMAMBA_URL} && chmod +x /tmp/micromamba && /tmp/micromamba ${create.join(' ')}`;
  console.error(`Installing conda-forge's ${packages.join(', ')} into ${prefix}, with ${manager}`);
  return succeeds([manager, ...create], ['ignore', 'ignore', 'inherit']) && isThere()
    ? null
    : `${manager} ${create.join(' ')}`;
}
