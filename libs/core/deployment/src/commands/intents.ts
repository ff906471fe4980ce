import type { Accepted, DeploymentCommand, DeploymentSpec, DiskView, Failure, Image } from '@billet/contracts';

type Plain = Exclude<DeploymentCommand, { type: 'deploy' | 'attach-disk' | 'rollback' | 'recreate' | 'resize' }>;

/** What the conductor found out before it handed a command to the core. */
interface Preconditions {
  /** The command is refused unless the deployment is still at this revision. */
  readonly ifRevision?: number | null;
  /** The failure that a rehearsal of the command ran into, if it was rehearsed. */
  readonly foreseen?: Failure | null;
}

/** A command whose files have been read and checked, and whose references have been looked up. */
export type Intent = Accepted &
  Preconditions &
  (
    | Plain
    | (Extract<DeploymentCommand, { type: 'rollback' | 'recreate' }> & {
        readonly disks: readonly DiskView[];
        readonly images?: readonly Image[];
      })
    | (Omit<Extract<DeploymentCommand, { type: 'attach-disk' }>, 'disk'> & { readonly disk: DiskView })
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

export type IntentOf<Type extends Intent['type']> = Extract<Intent, { type: Type }>;

export const deploymentOf = (intent: Intent): string =>
  intent.type === 'deploy' ? intent.spec.name : intent.deployment;

export function describeIntent(name: string, intent: Intent): string {
  switch (intent.type) {
    case 'deploy':
      return `deploy ${name}`;
    case 'delete-deployment':
      return `delete ${name}`;
    case 'rollback':
      return `roll ${name} back${intent.revision === null ? '' : ` to revision ${intent.revision}`}`;
    case 'pause':
    case 'resume':
    case 'cancel':
      return `${intent.type} the rollout of ${name}`;
    case 'forget-balancer':
      return `forget balancer ${intent.balancer}`;
    case 'access':
      return `${intent.way} ${intent.group}/${intent.instance}`;
    case 'resize':
      return `resize ${intent.group} to ${intent.vmType}`;
    case 'scale':
      return `scale ${intent.group} to ${intent.count}`;
    case 'attach-disk':
      return `attach ${intent.disk.id} to ${intent.group}/${intent.instance}`;
    default:
      return `${intent.type} ${intent.group}${intent.instance === null ? '' : `/${intent.instance}`}`;
  }
}
