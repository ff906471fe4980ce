import type {
  DiskView,
  Endpoint,
  HostView,
  InstanceView,
  Plan,
  RevisionView,
  SnapshotView,
  SimulatedFault,
} from '@billet/contracts';
import type { JournalEntry } from '@billet/host';
import type { Forecast } from '@billet/rehearsal';
import type { Evidence } from '../checker';

export interface Outcome {
  readonly ok: boolean;
  readonly error: string;
}

/** A command whose task is stored, and may still be running. */
export interface Started {
  outcome(): Promise<Outcome>;
}

export interface DeployOptions {
  readonly force?: boolean;
  readonly reattach?: boolean;
}

export type Change =
  | { type: 'scale'; group: string; count: number; force?: boolean }
  | { type: 'stop' | 'restart'; group: string; instance: string | null; hard?: boolean; force?: boolean }
  | { type: 'start' | 'recreate'; group: string; instance: string | null; force?: boolean; freshDisk?: boolean }
  | { type: 'evict'; group: string; instance: string; force?: boolean; moveDisks?: boolean }
  | { type: 'migrate'; group: string; instance: string; to?: string }
  | { type: 'cancel-migration'; group: string; instance: string }
  | { type: 'resize'; group: string; vmType: string; force?: boolean }
  | { type: 'forget-balancer'; balancer: string }
  | { type: 'attach-disk'; group: string; instance: string; disk: string; force?: boolean }
  | { type: 'take-snapshot'; group: string; instance: string | null }
  | { type: 'restore-disk'; group: string; instance: string; snapshot: string; force?: boolean }
  | { type: 'rollback'; revision?: number; force?: boolean }
  | { type: 'resume'; force?: boolean }
  | { type: 'delete-deployment' | 'pause' | 'cancel' };

export interface Maintenance {
  readonly type: 'cordon' | 'uncordon' | 'drain' | 'consolidate' | 'rebalance';
  readonly hosts?: string[];
  readonly zone?: string;
  readonly disks?: 'move' | 'in-place';
  readonly live?: boolean;
  readonly timeoutMs?: number;
  readonly force?: boolean;
}

/** What an operator can do to a simulated fleet. The worked cases run against the pure cores, and again through the CLI. */
export interface Operator {
  configure(config: object): Promise<Outcome>;
  plan(manifest: object, options?: DeployOptions): Promise<Pick<Plan, 'fits'> & Omit<Forecast, 'failure'>>;
  deploy(manifest: object, options?: DeployOptions): Promise<Outcome>;
  change(change: Change, deployment?: string): Promise<Outcome>;
  maintain(command: Maintenance): Promise<Outcome>;
  deleteDisk(disk: string): Promise<Outcome>;
  /** These three are `--no-wait`. */
  startDeploy(manifest: object, options?: DeployOptions): Promise<Started>;
  startChange(change: Change, deployment?: string): Promise<Started>;
  startMaintenance(command: Maintenance): Promise<Started>;
  /** Lets time pass until the condition holds, and throws if it never does. */
  waitUntil(holds: () => boolean | Promise<boolean>): Promise<void>;
  /** `billet simulate`. The target is GROUP/ID for a fault of a VM, and a host's name otherwise. */
  simulate(action: SimulatedFault['action'], target: string, deployment?: string): Promise<void>;
  /** Those of all of the deployment's backends. */
  endpoints(deployment?: string): Promise<Endpoint[]>;
  instances(deployment?: string): Promise<InstanceView[]>;
  history(): Promise<RevisionView[]>;
  hosts(): Promise<HostView[]>;
  disks(): Promise<DiskView[]>;
  snapshots(): Promise<SnapshotView[]>;
  journal(): JournalEntry[];
  evidence(): Promise<Evidence>;
}

export const DONE: Outcome = { ok: true, error: '' };
