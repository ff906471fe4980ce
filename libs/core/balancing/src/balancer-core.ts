import {
  type Applied,
  canonical,
  type Endpoints,
  groupBy,
  isOlder,
  type Notice,
  type Pace,
  type Stamp,
} from '@billet/contracts';
import type { Changes, ProxyState, Server } from './proxy';

interface DeploymentEndpoints {
  wanted: Endpoints;
  /** The stamp of the newest endpoints that the proxy was seen to match. */
  matched: Stamp;
  said: string;
  saidAt: number;
}

/**
 * Billet names its servers DEPLOYMENT:VM:PORT. Names cannot hold a colon, so the operator's own servers never match.
 */
const SERVER_NAME = /^([^:]+):([^:]+):\d+$/;

const partOf = ({ name }: Server, part: 1 | 2): string => SERVER_NAME.exec(name)?.[part] ?? '';

/** Adds what one deployment needs to `changes`. Returns whether its traffic already goes where it should. */
function compare(
  { deployment, backends }: Endpoints,
  proxy: ProxyState,
  own: readonly Server[],
  changes: Changes,
): boolean {
  const present = groupBy(own, ({ backend }) => backend);
  const wanted = new Map(
    backends.filter(({ name }) => proxy.backends.has(name)).map(({ name, endpoints }) => [name, endpoints]),
  );
  const pending = (): number => changes.add.length + changes.enable.length + changes.disable.length;
  const before = pending();
  for (const backend of new Set([...wanted.keys(), ...present.keys()])) {
    const absent = new Map(wanted.get(backend)?.map((one) => [`${deployment}:${one.vm}:${one.port}`, one]));
    const servers = (present.get(backend) ?? []).map((server) => ({ server, stays: absent.delete(server.name) }));
    for (const [name, { address, port }] of absent) changes.add.push({ backend, name, address, port });
    for (const { server, stays } of servers) {
      if (!stays && !server.enabled && server.open === 0) changes.remove.push(server);
      // Traffic moves only once every new server is in place, so a swap is one step, and a failed add empties nothing.
      else if (absent.size === 0 && stays !== server.enabled) changes[stays ? 'enable' : 'disable'].push(server);
    }
  }
  return pending() === before;
}

/** A balancer's decisions: it makes the proxy match the newest endpoints, and reports how far it has come. */
export class BalancerCore {
  private readonly deployments = new Map<string, DeploymentEndpoints>();
  private helloAt = -Infinity;

  constructor(
    private readonly name: string,
    private readonly pace: Pace,
  ) {}

  take(wanted: Endpoints): void {
    const known = this.deployments.get(wanted.deployment);
    if (!known)
      this.deployments.set(wanted.deployment, { wanted, matched: { epoch: 0, version: 0 }, said: '', saidAt: 0 });
    else if (!isOlder(wanted.stamp, known.wanted.stamp)) known.wanted = wanted;
  }

  /**
   * `sight` is the proxy's state, `down` if it is not running, or `blind` if it could not be asked. `fault` is the
   * error from asking it, or from making the last changes.
   */
  decide(
    reading: ProxyState | 'down' | 'blind',
    fault: string | null,
    now: number,
  ): { changes: Changes; notices: Notice[] } {
    const changes: Changes = { add: [], enable: [], disable: [], remove: [] };
    const proxy = typeof reading === 'string' ? null : reading;
    const owners = groupBy(proxy?.servers ?? [], (server) => partOf(server, 1));
    const notices = this.hello(
      now,
      [...owners.keys()].filter((name) => name !== ''),
    );
    for (const [deployment, known] of this.deployments) {
      const { wanted } = known;
      const own = owners.get(deployment) ?? [];
      // A proxy that is not running counts as matching: it misroutes nothing, and gets the newest endpoints when it is
      // back.
      const matches = proxy ? compare(wanted, proxy, own, changes) : reading === 'down';
      if (matches) known.matched = wanted.stamp;
      else if (fault === null) continue;
      const names = wanted.backends.map(({ name }) => name);
      const applied: Applied = {
        balancer: this.name,
        deployment,
        stamp: known.matched,
        backends: names.filter((name) => proxy?.backends.has(name)),
        missing: names.filter((name) => proxy?.backends.has(name) === false),
        draining: own.filter(({ enabled, open }) => !enabled && open > 0).map((server) => partOf(server, 2)),
        error: matches ? null : (fault?.slice(0, 2000) ?? null),
      };
      const words = canonical(applied);
      if (words !== known.said || (names.length + own.length > 0 && now - known.saidAt >= this.pace.heartbeatMs)) {
        notices.push({ kind: 'applied', body: applied });
        Object.assign(known, { said: words, saidAt: now });
      }
    }
    return { changes, notices };
  }

  /** Asks the conductors for endpoints. Until a deployment's have come, its servers are left as they are. */
  private hello(now: number, deployments: string[]): Notice[] {
    if (now - this.helloAt < (this.deployments.size === 0 ? this.pace.resendMs : this.pace.refreshMs)) return [];
    this.helloAt = now;
    return [{ kind: 'balancerHello', body: { balancer: this.name, ...(deployments.length > 0 && { deployments }) } }];
  }
}
