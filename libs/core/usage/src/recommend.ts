import {
  byName,
  canonical,
  type CloudConfig,
  READING_MS,
  type Recommendation,
  type Size,
  teamIn,
} from '@billet/contracts';
import type { Deployment, Group } from '@billet/deployment';
import { countIn, percentileOf } from './histogram';
import { KEPT_MS, type Summary } from './summary';

interface VmType {
  readonly name: string;
  readonly size: Size;
}

/** A guest that lacks CPU is slow, and one that lacks memory loses a process. So memory has the higher percentile. */
const PERCENTILES = { cpu: 0.95, ram: 0.99 };
const MARGIN = 1.15;

interface Terms {
  readonly config: CloudConfig | null;
  readonly minHistoryMs: number;
  readonly now: number;
}

function needsOf({ spec: { launch, autoscale } }: Group, days: Summary['days'], minHistoryMs: number): Size {
  const needOf = (resource: 'cpu' | 'ram', target: number | undefined): number => {
    const histograms = days.map((day) => day[resource]);
    // A guest that does not report its memory keeps what it has.
    if (countIn(histograms) * READING_MS < Math.max(1, minHistoryMs)) return launch.size[resource];
    const used = percentileOf(histograms, PERCENTILES[resource]);
    // An autoscaled group grows by its count. A smaller type must leave it under its target, or it would only get more VMs.
    return target === undefined ? used * MARGIN : Math.min(launch.size[resource], (used * 100) / target);
  };
  const rootUsed = Math.max(...days.map((day) => day.rootUsed));
  return {
    cpu: needOf('cpu', autoscale?.targetCpu),
    ram: needOf('ram', autoscale?.targetRam),
    // A root disk is never a reason to grow, but a smaller type has to hold the image and what guests write.
    disk: Math.min(launch.size.disk, launch.image.virtualSize + rootUsed * MARGIN),
  };
}

/** The types that the deployment may use and that ask the same of a host as the group's own, the smallest first. */
function typesFor({ team }: Deployment, { spec }: Group, config: CloudConfig | null): VmType[] {
  const types = config?.vmTypes ?? [];
  const given = teamIn(config, team ?? undefined)?.vmTypes;
  const extraSpecs = canonical(types.find(({ name }) => name === spec.launch.vmType)?.extraSpecs ?? []);
  return types
    .filter((type) => (given?.includes(type.name) ?? true) && canonical(type.extraSpecs) === extraSpecs)
    .flatMap(({ name, size: { cpu, ram, disk = spec.launch.size.disk } }) =>
      cpu && ram ? { name, size: { cpu, ram, disk } } : [],
    )
    .sort(
      ({ size: a, name }, { size: b, name: other }) =>
        a.ram - b.ram || a.cpu - b.cpu || a.disk - b.disk || byName(name, other),
    );
}

const holds = (size: Size, other: Pick<Size, 'cpu' | 'ram'>): boolean => size.cpu >= other.cpu && size.ram >= other.ram;

/** The smallest VM type that fits what the group's busiest VM has used. */
export function recommend(state: Deployment, group: Group, summary: Summary, terms: Terms): Recommendation {
  const { size, vmType } = group.spec.launch;
  const days = summary.days.filter(({ at }) => at > terms.now - KEPT_MS);
  const history = countIn(days.map(({ cpu }) => cpu)) * READING_MS;
  const unchanged = {
    ...{ deployment: state.name, group: group.name, vm_type: vmType, recommended: null },
    ...{ needs: null, frees: { cpu: 0, ram: 0 }, history_ms: history },
  };
  if (history < Math.max(1, terms.minHistoryMs)) return { ...unchanged, verdict: 'too-little-history' };

  const needs = needsOf(group, days, terms.minHistoryMs);
  const measured = { ...unchanged, needs: { cpu: Math.ceil(needs.cpu * 100) / 100, ram: Math.ceil(needs.ram) } };
  const fits = holds(size, needs);
  // A group that fits is replaced only for a type that frees something, and takes more of nothing.
  const isWorthIt = (other: Size): boolean => !fits || (holds(size, other) && !holds(other, size));
  const best = typesFor(state, group, terms.config).find(
    (type) => holds(type.size, needs) && type.size.disk >= needs.disk && isWorthIt(type.size),
  );
  if (!best) return { ...measured, verdict: fits ? 'keep' : 'no-type-fits' };
  const frees = { cpu: (size.cpu - best.size.cpu) * group.count, ram: (size.ram - best.size.ram) * group.count };
  return { ...measured, verdict: 'change', recommended: best.name, frees };
}
