import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';

/** Runs a command in a network namespace, and gives its output. */
export const within = (namespace: string, ...command: string[]) =>
  execFileSync('ip', ['netns', 'exec', namespace, ...command], {
    encoding: 'utf8',
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
  });

/**
 * A data centre in network namespaces. Each host has a bridge br0, with jumbo frames and no address, that is wired to one switch. `front`
 * is a machine on that network, at 10.7.0.1. Nothing in any of them can reach the machine's own network.
 */
export class DataCentre {
  private readonly tag = `billet-${randomBytes(3).toString('hex')}`;
  private readonly made: string[] = [];
  readonly front: string;
  /** By host, its address on the management network. */
  readonly addresses: Record<string, string> = {};

  constructor() {
    this.front = this.add('front');
    this.ip(this.front, 'link add br0 type bridge', 'address add 10.7.0.1/24 dev br0', 'link set br0 up');
    // The management network, on which the agents reach the bus.
    this.ip(this.front, 'link add mgmt type bridge', 'address add 10.6.0.1/24 dev mgmt', 'link set mgmt up');
  }

  addHost(name: string, { bridge = true } = {}) {
    const host = this.add(name);
    const n = this.made.length;
    this.ip(
      this.front,
      `link add m${n} master mgmt up type veth peer name mgmt netns ${host}`,
      `link add g${n} mtu 9000 master br0 up type veth peer name uplink netns ${host}`,
    );
    this.ip(host, `address add 10.6.0.${n}/24 dev mgmt`, 'link set mgmt up');
    this.addresses[name] = `10.6.0.${n}`;
    if (bridge) this.ip(host, 'link add br0 up type bridge', 'link set uplink mtu 9000 master br0 up');
    return host;
  }

  /** With whatever still runs in them. Only the test has started anything there. */
  remove() {
    for (const namespace of this.made.splice(0)) {
      for (const pid of execFileSync('ip', ['netns', 'pids', namespace], { encoding: 'utf8' }).match(/\d+/g) ?? []) {
        try {
          process.kill(Number(pid), 'SIGKILL');
        } catch {
          // It had ended already.
        }
      }
      execFileSync('ip', ['netns', 'delete', namespace]);
    }
  }

  private add(name: string) {
    const namespace = `${this.tag}-${name}`;
    execFileSync('ip', ['netns', 'add', namespace]);
    this.made.push(namespace);
    this.ip(namespace, 'link set lo up');
    return namespace;
  }

  private ip(namespace: string, ...commands: string[]) {
    execFileSync('ip', ['-n', namespace, '-batch', '-'], { input: commands.join('\n') });
  }
}
