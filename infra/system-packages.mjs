// Finds the programs that Billet and its tests run, and installs those that are missing.
import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'billet');
const MONGODB_PREFIX = join(CACHE, 'mongodb');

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
};

export const IMAGE_TOOLS = {
  mmdebstrap: 'mmdebstrap',
  syslinux: 'syslinux',
  mcopy: 'mtools',
  'mkfs.vfat': 'dosfstools',
  sfdisk: 'fdisk',
};

export function find(program) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/sbin', join(MONGODB_PREFIX, 'bin')];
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

export const hasNova = () => succeeds(['/usr/bin/python3', '-c', 'import nova'], 'ignore');

export const dockerRuns = () => Boolean(find('docker')) && succeeds(['docker', 'info'], 'ignore');

const MICROMAMBA_URL = 'https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64';

/** Debian has no MongoDB. Returns the command for the user to run, if it could not install it itself. */
export function installMongod() {
  if (find('mongod')) return null;
  const create = ['create', '-y', '-q', '-p', MONGODB_PREFIX, '--override-channels', '-c', 'conda-forge', 'mongodb'];
  const manager = ['micromamba', 'mamba', 'conda'].find(find);
  if (!manager)
    return `curl -fLo /tmp/micromamba ${MICROMAMBA_URL} && chmod +x /tmp/micromamba && /tmp/micromamba ${create.join(' ')}`;
  console.error(`Installing conda-forge's mongodb into ${MONGODB_PREFIX}, with ${manager}`);
  const done =
    succeeds([manager, ...create], ['ignore', 'ignore', 'inherit']) &&
    existsSync(join(MONGODB_PREFIX, 'bin', 'mongod'));
  return done ? null : `${manager} ${create.join(' ')}`;
}
