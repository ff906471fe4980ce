/* What `import … from 'billet'` gives. Programs are written against it, so nothing here is ever taken away. */

export { type BusAddress, BusUnreachable, Forbidden, Unanswered } from '@billet/bus';
export {
  type BackendView,
  BadInput,
  type BudgetView,
  type DeploymentView,
  type DiskView,
  type EventView,
  type Failure,
  type FleetPlan,
  type HostView,
  type InstanceView,
  isStale,
  type Plan,
  type Problem,
  type QueryName,
  Refused,
  type Reply,
  type RevisionView,
  type TaskView,
  type VmView,
} from '@billet/contracts';
export type { Progress } from './client';
export { type Client, connect, type Order } from './connect';
export type { PlannedOrder } from './plans';
