import { type Resource, RESOURCES, type Size, tally, toggle } from '@billet/contracts';
import { admits, type Demand, type Host } from '@billet/placement';

/* Packs one zone's VMs onto fewer hosts. It works on copies of the hosts, and holds every move to the real filters. */

export interface Item {
  readonly demand: Demand;
  readonly from: string;
}

export interface Load<T> {
  readonly host: Host;
  /** The host's VMs that can move, and whether it has any that cannot. */
  readonly movable: readonly T[];
  readonly pinned: boolean;
}

interface Bin<T> {
  readonly load: Load<T>;
  readonly host: Host;
  readonly items: Set<T>;
  emptied: boolean;
}

type Order<T> = (a: Load<T>, b: Load<T>) => number;

/** How many hosts are tried when shifting VMs to make room, starting with those that have the most. */
const TRIED_FOR_ROOM = 30;

const total = (sizes: readonly Size[], resource: Resource): number =>
  sizes.reduce((sum, size) => sum + size[resource], 0);

class Packing<T extends Item> {
  readonly bins = new Map<string, Bin<T>>();
  freed = 0;
  /** The hosts that stay, the fullest first. */
  private readonly kept: Bin<T>[];
  private undo: (() => void)[] = [];

  constructor(
    loads: readonly Load<T>[],
    /** The resource that runs out first. */
    private readonly scarce: Resource,
  ) {
    for (const load of loads) {
      const host = { ...load.host, used: { ...load.host.used }, members: new Map(load.host.members) };
      this.bins.set(host.name, { load, host, items: new Set(load.movable), emptied: false });
    }
    this.kept = [...this.bins.values()].sort((a, b) => this.free(a) - this.free(b));
  }

  get moves(): Map<T, string> {
    return new Map(
      this.kept.flatMap(({ host: { name }, items }) =>
        [...items].flatMap((item) => (item.from === name ? [] : [[item, name] as const])),
      ),
    );
  }

  /**
   * Empties hosts in two passes. The first takes `share` of those that the total room allows at once, so that large VMs
   * choose first. The second tries the rest one by one.
   */
  run(order: Order<T>, share: number, most: number, shifting: boolean): this {
    const candidates = this.kept.filter(({ load }) => !load.pinned).sort((a, b) => order(a.load, b.load));
    const slack = (): number => this.kept.reduce((sum, bin) => sum + this.free(bin), 0);
    let left = slack();
    const affordable = candidates.filter((bin) => (left -= this.limit(bin)) >= 0);
    this.empty(affordable.slice(0, Math.max(0, Math.min(most, Math.floor(affordable.length * share)))), false);
    left = slack();
    for (const bin of candidates) {
      if (this.freed >= most || bin.emptied || left < this.limit(bin)) continue;
      if (this.empty([bin], shifting)) left -= this.limit(bin);
    }
    return this;
  }

  /**
   * Moves the hosts' VMs elsewhere. A host with a VM that fits nowhere keeps all of its VMs. Returns whether all were
   * emptied.
   */
  private empty(bins: readonly Bin<T>[], shifting: boolean): boolean {
    const undos = new Map(bins.map((bin) => [bin, [] as (() => void)[]]));
    for (const bin of bins) this.keep(bin, false);
    const moving = bins.flatMap((bin) => Array.from(bin.items, (item) => ({ item, bin })));
    for (const { item, bin } of moving.sort((a, b) => this.size(b.item) - this.size(a.item))) {
      if (!bin.emptied) continue;
      this.undo = undos.get(bin) ?? [];
      if (this.place(item, null) || (shifting && this.makeRoomFor(item))) continue;
      this.undoTo(0);
      this.keep(bin, true);
    }
    return bins.every(({ emptied }) => emptied);
  }

  private place(item: T, notIn: Bin<T> | null): boolean {
    const { kept } = this;
    const shifted = this.isShifted(item);
    for (let at = this.firstWith(this.size(item)); at < kept.length; at++) {
      const bin = kept[at] as Bin<T>;
      if (bin === notIn || !admits(bin.host, item.demand) || (shifted && this.sheds(bin))) continue;
      this.book(bin, item, 1);
      return true;
    }
    return false;
  }

  /** Makes room for a VM by shifting smaller ones off a host that stays in use. */
  private makeRoomFor(item: T): boolean {
    return this.kept
      .slice(-TRIED_FOR_ROOM)
      .reverse()
      .some((bin) => {
        const mark = this.undo.length;
        const isOwn = ({ from }: T): boolean => from === bin.host.name;
        // No host both gives up VMs and takes shifted ones. So every shift has its room from the start, and none waits
        // for another.
        const takesShifted = [...bin.items].some((one) => !isOwn(one) && this.isShifted(one));
        const smaller = [...bin.items].filter(
          (one) => this.size(one) < this.size(item) && !(takesShifted && isOwn(one)),
        );
        for (const one of smaller.sort((a, b) => Number(isOwn(a)) - Number(isOwn(b)) || this.size(b) - this.size(a))) {
          const before = this.undo.length;
          this.book(bin, one, -1);
          if (!this.place(one, bin)) this.undoTo(before);
          else if (admits(bin.host, item.demand) && !(this.isShifted(item) && this.sheds(bin))) {
            this.book(bin, item, 1);
            return true;
          }
        }
        this.undoTo(mark);
        return false;
      });
  }

  /** Whether the VM moves although its host stays in use. */
  private isShifted({ from }: T): boolean {
    return this.bins.get(from)?.emptied === false;
  }

  private sheds({ load, items }: Bin<T>): boolean {
    return load.movable.some((one) => !items.has(one));
  }

  private book(bin: Bin<T>, item: T, sign: 1 | -1, undoable = true): void {
    const { size, profile } = item.demand;
    this.unfile(bin);
    for (const resource of RESOURCES) bin.host.used[resource] += sign * size[resource];
    bin.host.vms += sign;
    for (const group of profile.shape.affinityGroups) tally(bin.host.members, group, sign);
    toggle(bin.items, item, sign > 0);
    this.file(bin);
    if (undoable) this.undo.push(() => this.book(bin, item, sign > 0 ? -1 : 1, false));
  }

  private undoTo(mark: number): void {
    while (this.undo.length > mark) this.undo.pop()?.();
  }

  private keep(bin: Bin<T>, kept: boolean): void {
    bin.emptied = !kept;
    this.freed += kept ? -1 : 1;
    if (kept) this.file(bin);
    else this.unfile(bin);
  }

  private size({ demand }: T): number {
    return demand.size[this.scarce];
  }

  private limit({ host }: Bin<T>): number {
    return host.config.limit[this.scarce];
  }

  private free(bin: Bin<T>): number {
    return this.limit(bin) - bin.host.used[this.scarce];
  }

  private firstWith(room: number): number {
    let [low, high] = [0, this.kept.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.free(this.kept[middle] as Bin<T>) < room) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private file(bin: Bin<T>): void {
    this.kept.splice(this.firstWith(this.free(bin)), 0, bin);
  }

  private unfile(bin: Bin<T>): void {
    this.kept.splice(this.kept.indexOf(bin, this.firstWith(this.free(bin))), 1);
  }
}

/** Tries a few orders of hosts, and keeps the packing that frees the most hosts, and then has the fewest moves. */
export function pack<T extends Item>(
  loads: readonly Load<T>[],
  spare: number,
): { hosts: Host[]; moves: Map<T, string> } {
  const [used, limits] = [loads.map(({ host }) => host.used), loads.map(({ host }) => host.config.limit)];
  const [scarce = 'ram'] = RESOURCES.toSorted(
    (a, b) => total(used, b) / total(limits, b) - total(used, a) / total(limits, a),
  );
  const largest = ({ movable }: Load<T>): number => Math.max(0, ...movable.map(({ demand }) => demand.size[scarce]));
  const bySize: Order<T> = (a, b) => a.host.config.limit[scarce] - b.host.config.limit[scarce];
  const byUse: Order<T> = (a, b) => a.host.used[scarce] - b.host.used[scarce];
  const orders: Order<T>[] = [
    (a, b) => bySize(a, b) || byUse(a, b),
    (a, b) => bySize(a, b) || largest(a) - largest(b) || byUse(a, b),
    byUse,
  ];
  const bestOf = (most: number): Packing<T> =>
    orders
      .flatMap((order) =>
        [1, 0.9, 0].flatMap((share) =>
          [false, true].map((shifting) => new Packing(loads, scarce).run(order, share, most, shifting)),
        ),
      )
      .reduce((a, b) => ((b.freed - a.freed || a.moves.size - b.moves.size) > 0 ? b : a));
  const fullest = bestOf(Infinity);
  const { bins, moves } = spare === 0 ? fullest : bestOf(fullest.freed - spare);
  return { hosts: [...bins.values()].filter(({ emptied }) => emptied).map(({ load }) => load.host), moves };
}
