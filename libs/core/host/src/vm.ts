import type { DrainHook, HostFacts, KeptPlan, Launch, ObservedVm, Signal, VmOrder } from '@billet/contracts';

/** All that a hypervisor is told about a VM. */
export interface VmPlan extends Omit<VmOrder, 'launch' | 'power' | 'farewell' | 'metered'> {
  readonly deployment: string;
  readonly launch: Launch;
}

export function planOf(
  { id, group, instance, index, az, boots, addresses, disk, awaitsSignal, trialCheck }: VmOrder,
  launch: Launch,
  deployment: string,
): VmPlan {
  return { id, deployment, group, instance, index, az, boots, addresses, disk, awaitsSignal, trialCheck, launch };
}

export const keptOf = ({ group, instance, index, az, addresses, disk, launch }: VmPlan): KeptPlan => ({
  group,
  instance,
  index,
  az,
  addresses,
  disk,
  launch,
});

/** What a hypervisor says of a VM that it has. */
export interface VmState extends Omit<ObservedVm, 'status' | 'signal'> {
  readonly deployment: string;
  readonly signal: Signal | null;
  readonly status: 'off' | 'running' | 'crashed';
}

/** What is done for a VM before it is asked to shut down, and after. */
export interface StopOptions {
  readonly hook: (DrainHook & { readonly reason: string }) | null;
  readonly keepConsole: boolean;
  /** End the VM at once, without the hook and without asking its guest. */
  readonly hard?: boolean;
}

/** Work for the hypervisor. `watch` brings a running VM's health checks and forwarded ports up to date. */
export type Job =
  | { readonly action: 'create' | 'start' | 'watch'; readonly id: string; readonly plan: VmPlan }
  | { readonly action: 'stop'; readonly id: string; readonly stopOptions?: StopOptions }
  | { readonly action: 'destroy'; readonly id: string }
  | { readonly action: 'delete-disk'; readonly id: string; readonly pool?: string }
  | { readonly action: 'close-pools'; readonly id: string };

export const switchedOff = (id: string, deployment: string, boots: number): VmState => ({
  id,
  deployment,
  status: 'off',
  boots,
  guest: 'booting',
  detail: null,
  forwards: [],
  signal: null,
});

/** What is said of a guest whose writes cannot be stored. */
export const PAUSED = {
  paused: true,
  guest: 'booting',
  detail: "it is paused, because its host's disk is full",
} as const;

export const withDiskFull = ({ diskFull: _, ...facts }: HostFacts, full: boolean): HostFacts =>
  full ? { ...facts, diskFull: true } : facts;

export const BARRED = 'its host was barred from the pool of its disk';
