import type { DiskView, HostView, InstanceView, Plan, RevisionView } from '@billet/contracts';
import type { JournalEntry } from '@billet/host';
import type { Evidence } from '../checker';

export interface Outcome {
  readonly ok: boolean;
  readonly error: string;
}

export type Change =
  | { type: 'scale'; group: string; count: number; force?: boolean }
  | { type: 'stop'; group: string; instance: string | null; hard?: boolean; force?: boolean }
  | { type: 'start' | 'recreate'; group: string; instance: string | null; force?: boolean; freshDisk?: boolean }
  | { type: 'evict'; group: string; instance: string; force?: boolean }
  | { type: 'resize'; group: string; vmType: string }
  | { type: 'forget-balancer'; balancer: string }
  | { type: 'attach-disk'; group: string; instance: string; disk: string }
  | { type: 'rollback'; revision?: number }
  | { type: 'delete-deployment' | 'pause' | 'resume' | 'cancel' };

export interface Maintenance {
  readonly type: 'cordon' | 'uncordon' | 'drain' | 'consolidate';
  readonly hosts?: string[];
  readonly zone?: string;
  readonly disks?: 'move' | 'in-place';
  readonly timeoutMs?: number;
  readonly force?: boolean;
}

/** What an operator can do to a simulated fleet. The worked cases run against the pure cores, and again through the CLI. */
export interface Operator {
  configure(config: object): Promise<Outcome>;
  plan(manifest: object): Promise<Pick<Plan, 'fits' | 'steps' | 'groups' | 'peak' | 'orphaned_disks'>>;
  deploy(manifest: object, options?: { force?: boolean }): Promise<Outcome>;
  change(change: Change, deployment?: string): Promise<Outcome>;
  maintain(command: Maintenance): Promise<Outcome>;
  deleteDisk(disk: string): Promise<Outcome>;
  instances(deployment?: string): Promise<InstanceView[]>;
  history(): Promise<RevisionView[]>;
  hosts(): Promise<HostView[]>;
  disks(): Promise<DiskView[]>;
  journal(): JournalEntry[];
  evidence(): Promise<Evidence>;
}

export const DONE: Outcome = { ok: true, error: '' };
