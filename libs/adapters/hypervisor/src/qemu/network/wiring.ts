import { bug, type Forward, type Names } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { cardsOf, macFor, tapName } from './cards';
import type { Guest } from '../guests/guest';
import { Firewall } from './firewall';
import { Resolver } from './resolver';
import { SSH_PORT } from '../access/ssh-authority';
import { type BlockedAddress, bridgeMtus, checkTaps, plugIn, type Tap } from './taps';
import { forwardPorts } from './user-network';

export interface WiringOptions {
  /** The host's address on which guests' ports are offered. */
  readonly forwardAddress: string;
  /** By network, this host's own name for the bridge that the cloud config names. */
  readonly bridges?: ReadonlyMap<string, string>;
  /** The bus and the store, which no guest may reach. */
  readonly offLimits?: readonly BlockedAddress[];
}

const RESOLVER_MAC = '52:b1:00:00:00:01';

/** The host's side of its guests' networks. */
export class Wiring {
  readonly firewall: Firewall;
  private readonly resolver: Resolver;
  /** By VM, the address of its link to the resolver, reserved until its record is on disk. */
  private readonly reserved = new Map<string, string>();

  constructor(
    host: string,
    dataFolder: string,
    private readonly options: WiringOptions,
    private readonly guests: ReadonlyMap<string, Guest>,
  ) {
    this.resolver = new Resolver(host, dataFolder);
    this.firewall = new Firewall(dataFolder, options.offLimits ?? []);
  }

  /** The taps that a new VM needs: one for each bridged network, and then one to the resolver. Throws if it cannot have them. */
  async design(plan: VmPlan, vm = plan.id): Promise<Tap[]> {
    const taps = cardsOf(plan).flatMap(({ tap, mac, address }): Tap | [] =>
      tap !== null && address?.bridge
        ? {
            name: tap,
            mac,
            ip: address.ip,
            to: { bridge: this.options.bridges?.get(address.network) ?? address.bridge },
          }
        : [],
    );
    if (taps.length === 0) return [];
    const taken = [...this.guests.values()].flatMap(({ record }) => record.taps.map(({ ip }) => ip));
    const ip = this.resolver.freeAddress(new Set([...taken, ...this.reserved.values()]));
    this.reserved.set(vm, ip);
    const mtus = await bridgeMtus();
    await checkTaps(taps, mtus);
    const sized = taps.map((tap) => ({ ...tap, mtu: 'bridge' in tap.to ? mtus.get(tap.to.bridge) : undefined }));
    return [
      ...sized,
      {
        name: tapName(plan.id, 'names'),
        mac: macFor(ip),
        ip,
        to: { resolver: this.resolver.address },
        hostMac: RESOLVER_MAC,
      },
    ];
  }

  /** The taps of a VM that migrates here: this host's, with all that the guest knows of the source's kept. */
  async designLike(plan: VmPlan, migration: string, source: readonly Tap[]): Promise<Tap[]> {
    // The names differ from the source's, since two agents may share a machine.
    return (await this.design({ ...plan, id: migration }, plan.id)).map((tap, position) => {
      const { mac, mtu, ip, to, inGuest } = source[position] ?? bug('the source has fewer network cards');
      if ('resolver' in to) return { ...tap, mac, inGuest: inGuest ?? { ip, resolver: to.resolver } };
      if ((tap.mtu ?? 0) < (mtu ?? 0))
        throw new Error(`its bridge has an MTU of ${tap.mtu ?? 0}, and the guest has ${mtu ?? 0}`);
      return { ...tap, mtu };
    });
  }

  /**
   * Connects a guest's networks and ports, and is safe to repeat. A bridged guest's checks and hooks go over its link to the
   * agent, so the host needs no address on its network.
   */
  async connect(
    { folder, record }: Pick<Guest, 'folder' | 'record'>,
    plan: VmPlan,
  ): Promise<{ forwards: Forward[]; probes: Forward[] }> {
    const { ports, check } = plan.launch;
    const [first] = cardsOf(plan);
    const ip = first?.tap ? first.address?.ip : undefined;
    await this.firewall.guard(record.taps, plan.launch);
    await plugIn(record.taps);
    await this.keepResolver();
    // A trial check reaches the guest as it will once it is in force, so that its result holds then.
    const checked = [check, plan.trialCheck].flatMap((use) => use?.port ?? []);
    const own = ip === undefined ? [] : [...checked, ...ports];
    const linked = record.token === null ? [] : await forwardPorts(folder, 'link', [SSH_PORT, ...own], '127.0.0.1');
    if (ip !== undefined)
      return { forwards: ports.map((port) => ({ guest: port, address: ip, port })), probes: linked };
    const probes = await forwardPorts(folder, 'net0', [...ports, ...checked], this.options.forwardAddress);
    return { forwards: probes.filter(({ guest }) => ports.includes(guest)), probes };
  }

  /** Removes the rules of a guest whose process has ended. Its taps went with the process. */
  async tidy({ record }: Guest): Promise<void> {
    if (record.taps.length === 0) return;
    await this.firewall.release(record.taps);
    await this.resolver.keep(() => this.resolving);
  }

  forget(id: string): void {
    this.reserved.delete(id);
  }

  setNames(names: Names): Promise<void> {
    this.resolver.take(names);
    this.firewall.take(names);
    return this.keepResolver();
  }

  async keepResolver(): Promise<void> {
    if (this.resolving) await this.resolver.keep(() => this.resolving);
  }

  private get resolving(): boolean {
    return [...this.guests.values()].some(({ running, record }) => running && record.taps.length > 0);
  }
}
