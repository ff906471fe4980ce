import {
  type CloudConfig,
  hashOf,
  type Ingress,
  INGRESS_PROTOCOLS,
  type IngressRule,
  type IpRange,
  LIMITS,
  nameSchema,
  type Network,
  thousands,
} from '@billet/contracts';
import type { z } from 'zod';
import { merged, rangeField } from '../cloud-config/ranges';
import { field, listOrOne, maybe, oneOf, or, port } from '../schema/fields';
import type { Path, Reader } from '../schema/reader';
import { lookUp } from '../schema/references';
import { section } from '../schema/sections';

type Source = { readonly range: IpRange } | { readonly deployment: string | undefined; readonly group: string };

const portRange = field('a port, or FIRST-LAST as in 8000-8100', (text): [number, number] | undefined => {
  const ends = text.split('-').map((one) => port.safeParse(one).data);
  const [first, last] = [ends[0], ends.at(-1)];
  return ends.length > 2 || first === undefined || last === undefined || first > last ? undefined : [first, last];
});

const source = field(
  'a group, DEPLOYMENT/GROUP, or an IPv4 address or range such as 10.9.0.0/16',
  (written): Source | undefined => {
    const text = written.trim();
    // What begins like an address is never taken for a name, so that a slip in a range is an error.
    if (/^\d+\.\d+\./.test(text)) {
      const range = rangeField.safeParse(text).data;
      return range && { range };
    }
    const [group = '', deployment, ...rest] = text.split('/').reverse();
    const isValid =
      rest.length === 0 && [group, deployment ?? group].every((name) => nameSchema.safeParse(name).success);
    return isValid ? { deployment, group } : undefined;
  },
);

export const ingressRuleSchema = section({
  protocol: or(oneOf(INGRESS_PROTOCOLS), 'tcp' as const),
  port: maybe(listOrOne(portRange)),
  from: listOrOne(source),
});
type WrittenRule = z.infer<typeof ingressRuleSchema>;

export interface IngressSurroundings {
  readonly reader: Reader;
  readonly config: CloudConfig;
  readonly deployment: string;
  readonly groups: readonly { readonly name: string }[];
}

function ruleOf(
  { reader, deployment: own, groups }: IngressSurroundings,
  path: Path,
  { protocol, port: ports = [], from }: WrittenRule,
): IngressRule {
  if (protocol === 'icmp' && ports.length > 0)
    reader.fail([...path, 'port'], 'cannot be given, since ICMP has no ports');
  if (protocol !== 'icmp' && ports.length === 0) reader.fail(path, 'needs a port. For all of them, write 1-65535');
  if (from.length === 0) reader.fail([...path, 'from'], 'must list at least one source. For anyone, write 0.0.0.0/0');
  if (Math.max(ports.length, from.length) > LIMITS.ingressEntries)
    reader.fail(path, `is over the limit of ${thousands(LIMITS.ingressEntries)} ports or sources`);
  const named = from.flatMap((one, position) => {
    if ('range' in one) return [];
    const { deployment = own, group } = one;
    if (deployment === own) lookUp(reader, [...path, 'from', position], group, 'group', groups);
    return { deployment, group };
  });
  return {
    protocol,
    ports: merged(ports),
    groups: named,
    ranges: merged(from.flatMap((one) => ('range' in one ? [one.range] : []))),
  };
}

/** The parts of a range that are in none of these sorted, disjoint ones. */
function outside([first, last]: IpRange, holes: readonly IpRange[]): IpRange[] {
  const starts = [first, ...holes.map(([, end]) => end + 1)];
  return starts
    .map((start, at): IpRange => [Math.max(start, first), Math.min((holes[at]?.[0] ?? Infinity) - 1, last)])
    .filter(([from, to]) => from <= to);
}

/** Every address that Billet never gives to a guest, which is where a load balancer has to be. */
function beyondGuests({ networks }: CloudConfig): IpRange[] {
  const subnets = networks.flatMap((network) => network.subnets).filter(({ bridge }) => bridge !== undefined);
  return outside([0, 2 ** 32 - 1], merged(subnets.flatMap(({ range, reserved }) => outside(range, reserved))));
}

interface WrittenIngress {
  readonly ingress?: WrittenRule[];
  readonly load_balancer?: { readonly from?: IpRange[] };
}

export function ingressOf(
  around: IngressSurroundings,
  path: Path,
  { ingress, load_balancer: balancer }: WrittenIngress,
  networks: readonly Network[],
): Ingress | undefined {
  const { reader, config } = around;
  if (!ingress) {
    if (balancer?.from) reader.warn([...path, 'load_balancer', 'from'], 'does nothing, since the group has no ingress');
    return undefined;
  }
  if (ingress.length > LIMITS.ingressEntries)
    reader.fail([...path, 'ingress'], `is over the limit of ${thousands(LIMITS.ingressEntries)} rules`);
  const unbridged = networks.find(
    ({ subnets }) => subnets.length === 0 || subnets.some(({ bridge }) => bridge === undefined),
  );
  if (unbridged)
    reader.warn(
      [...path, 'ingress'],
      `is not enforced on network ${unbridged.name}, which has no bridge. No guest reaches another there, and whoever reaches the host reaches the forwarded ports`,
    );
  const rules = ingress.map((rule, position) => ruleOf(around, [...path, 'ingress', position], rule));
  const balancers = balancer ? merged(balancer.from ?? beyondGuests(config)) : [];
  return { hash: hashOf([rules, balancers]), rules, balancers };
}
