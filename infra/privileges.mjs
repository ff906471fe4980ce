// Finds a way to run the tests named *.root.spec.ts, which make bridges, network namespaces and small file systems.
import { spawnSync } from 'node:child_process';
import { homedir } from 'node:os';

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;

// The user keeps their id. As the namespace's root, dnsmasq would try to become a user that the namespace lacks.
const USER_NAMESPACE = [
  ...['env', `PATH=${PATH}`, 'unshare', '--user', '--map-current-user', '--keep-caps', '--mount', '--net'],
  ...['sh', '-c', 'mount -t tmpfs billet-test /run && ip link set lo up && exec "$@"', 'sh'],
];

// HOME is kept, since set-up has put the test guest and MongoDB under it.
const SUDO = ['sudo', '-n', '--preserve-env=ALL_TESTS,XDG_CACHE_HOME', 'env', `PATH=${PATH}`, `HOME=${homedir()}`];

/** Makes a namespace with a bridge and a tap device in it, as the tests do. Returns why that failed, or null. */
function faultOf([program, ...args]) {
  const probe = ['unshare', '--net', 'sh', '-c', 'ip link add br0 type bridge && ip tuntap add tap0 mode tap'];
  const { status, stderr, error } = spawnSync(program, [...args, ...probe], { encoding: 'utf8' });
  if (status === 0) return null;
  return error ? `${program} is not installed` : stderr.trim().replace(/^open:/, '/dev/net/tun:');
}

/** Returns the `prefix` of a command line that gains the privileges, or the `reasons` why there is none. */
export function findPrivileges() {
  const reasons = [];
  for (const [way, prefix] of Object.entries({ 'a user namespace': USER_NAMESPACE, sudo: SUDO })) {
    const fault = faultOf(prefix);
    if (fault === null) return { prefix };
    reasons.push(`${way}: ${fault}`);
  }
  return { reasons };
}
