import type { Launch, Stamp, VmOrder } from '@billet/contracts';
import { LocalMigrations } from './local-migrations';
import type { Job, VmPlan, VmState } from './vm';

export interface Order {
  readonly vm: VmOrder;
  readonly launch: Launch;
}

export interface LocalVm {
  readonly id: string;
  readonly owner: DeploymentOnHost;
  order: Order | null;
  /** Null if the hypervisor does not have the VM. */
  state: VmState | null;
  job: Job | null;
  /** Why the VM could not be created or started. What it left behind still has to be destroyed. */
  error: string | null;
  /** The plan whose health checks and ports the hypervisor is applying. */
  watching: VmPlan | null;
}

/** One deployment's orders and VMs on this host. */
export interface DeploymentOnHost {
  readonly deployment: string;
  stamp: Stamp;
  /** Whether orders have come since the agent started. Until then, none of the deployment's VMs is touched. */
  hasOrders: boolean;
  readonly vms: Map<string, LocalVm>;
  readonly migrations: LocalMigrations;
  /** Whether the services understand reports of changes, as its last whole orders said. */
  takesChanges: boolean;
  /** The VMs that the next report is about. */
  news: Set<string> | 'all';
}
