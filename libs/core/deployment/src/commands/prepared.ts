import type {
  Accepted,
  DeploymentCommand,
  DeploymentSpec,
  DiskView,
  Failure,
  HostView,
  Image,
  SnapshotView,
} from '@billet/contracts';

type Plain = Exclude<
  DeploymentCommand,
  { type: 'deploy' | 'attach-disk' | 'restore-disk' | 'rollback' | 'recreate' | 'resize' }
>;

/** What the conductor found out before it handed a command to the core. */
interface Preconditions {
  /** The command is refused unless the deployment is still at this revision. */
  readonly ifRevision?: number | null;
  /** The failure that a rehearsal of the command ran into, if it was rehearsed. */
  readonly foreseen?: Failure | null;
  /** The deployment's team, if the command gives it one, or takes it from one. */
  readonly handsTo?: string | null;
}

/** A command whose files have been read and checked, and whose references have been looked up. */
export type PreparedCommand = Accepted &
  Preconditions &
  (
    | Plain
    | (Extract<DeploymentCommand, { type: 'rollback' | 'recreate' }> & {
        readonly disks: readonly DiskView[];
        readonly images?: readonly Image[];
      })
    | (Omit<Extract<DeploymentCommand, { type: 'attach-disk' }>, 'disk'> & { readonly disk: DiskView })
    | (Omit<Extract<DeploymentCommand, { type: 'restore-disk' }>, 'snapshot'> & {
        readonly snapshot: SnapshotView;
        /** The hosts that do not answer. A forgotten one is not listed. */
        readonly silent: readonly Pick<HostView, 'name' | 'fate'>[];
      })
    | (Extract<DeploymentCommand, { type: 'resize' }> & {
        readonly spec: DeploymentSpec;
        readonly manifest: string;
        /** The revision from which the resized spec was derived. */
        readonly basis: number;
      })
    | {
        readonly type: 'deploy';
        readonly spec: DeploymentSpec;
        readonly manifest: string;
        readonly force: boolean;
        /** The fleet's disks, if the deploy is to reattach orphans. */
        readonly reattach?: readonly DiskView[];
      }
  );

export type PreparedOf<Type extends PreparedCommand['type']> = Extract<PreparedCommand, { type: Type }>;

export const deploymentOf = (command: PreparedCommand): string =>
  command.type === 'deploy' ? command.spec.name : command.deployment;
