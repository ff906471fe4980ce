import type { Names, Notice, Pace } from '@billet/contracts';
import { type Deployment, type Group, type Instance, vmsOf } from '../state/state';
import { serves, type Vm } from '../state/vm';

/** Every agent receives every deployment's DNS records, so they are sent no more often than this. */
const SPACING_MS = 400;

const addressOf = (vm: Vm | undefined): string | undefined => vm?.addresses.find(({ bridge }) => bridge)?.ip;

const takesTraffic = (vm: Vm): boolean => serves(vm) && vm.traffic === 'live';

const placedVmsOf = (instance: Instance): Vm[] =>
  vmsOf(instance).filter((vm) => vm.host !== null && vm.life.phase !== 'gone');

/** An instance's own name resolves even while it is unhealthy, so that a new cluster's members can find each other. */
function memberOf(instance: Instance): Names['groups'][number]['members'] {
  const vms = placedVmsOf(instance);
  const serving = vms.find(takesTraffic);
  const ip = addressOf(serving ?? vms[0]);
  return ip === undefined ? [] : [{ index: instance.index, ip, healthy: serving !== undefined }];
}

function recordsOf({ name, instances }: Group): Names['groups'][number] {
  const members = [...instances].flatMap(memberOf);
  const named = new Set(members.map(({ ip }) => ip));
  const addresses = [...instances].flatMap(placedVmsOf).flatMap((vm) => vm.addresses);
  const others = addresses.flatMap(({ ip, bridge }) => (bridge && !named.has(ip) ? ip : []));
  return { name, members, ...(others.length > 0 && { others }) };
}

/** Decides when to send a deployment's DNS records to the agents. */
export class DnsRecords {
  private seenVersion = -1;
  private lookedAt = -Infinity;
  private said = '';
  /**
   * When to send unchanged records again: soon after a change, in case that message was lost, and then at each refresh.
   */
  private repeatAt = 0;

  constructor(
    private readonly state: Deployment,
    private readonly pace: Pace,
  ) {}

  repeat(): void {
    this.repeatAt = 0;
  }

  wakeAt(): number {
    if (!this.state.bridged) return Infinity;
    return Math.max(this.lookedAt + SPACING_MS, this.seenVersion === this.state.version ? this.repeatAt : 0);
  }

  flush(now: number): Notice[] {
    if (now < this.wakeAt()) return [];
    const { name: deployment, version, groups: all } = this.state;
    [this.seenVersion, this.lookedAt] = [version, now];
    const groups = Array.from(all.values(), recordsOf);
    const words = JSON.stringify(groups);
    if (words === this.said && now < this.repeatAt) return [];
    this.repeatAt = now + (words === this.said ? this.pace.refreshMs : this.pace.resendMs);
    this.said = words;
    return [{ kind: 'names', body: { deployment, stamp: { epoch: 0, version }, groups } }];
  }
}
