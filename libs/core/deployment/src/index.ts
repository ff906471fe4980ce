export { type Broadcast, concerns, DeploymentCore, type DeploymentInput } from './deployment-core';
export { evolveDeployment } from './state/evolve';
export { floorOf } from './gate/floor';
export { deploymentOf, type PreparedCommand, type PreparedOf } from './commands/prepared';
export { ordersFor } from './messaging/messages';
export {
  type Deployment,
  emptyDeployment,
  findInstance,
  type Group,
  type Instance,
  isServing,
  labelOf,
  type Revision,
} from './state/state';
export { isLeaving, isStopped, shouldRun } from './state/instance-intent';
export { isDown, isUp, serves, type Vm } from './state/vm';
export type { NewId } from './reconcile/context';
export {
  backendsOf,
  deploymentView,
  shownVmOf,
  inListOrder,
  instanceView,
  instanceViews,
  placementsOf,
  vmViews,
} from './views/views';
export { accessGrant } from './hosts/access';
export { outlineDiff, revisionOf, revisionViews } from './views/history';
export { clearingOrders, isInTheWay, vmDifferences } from './hosts/differences';
export { ordersToRemove } from './hosts/epoch';
export { healthModel, seriesOf } from './views/health-history';
export { lastOrphansOf } from './commands/reattach';
export { searchDeployment } from './views/search';
export { migratableVms } from './views/migrations';
export { isLive, standingObstacleTo } from './migration/obstacles';
export { followMigrations } from './migration/restores';
export { scheduleViews } from './views/schedules';
export { adopt, type Adoption, adoptionsFor, claimFor, heldBy } from './hosts/adoption';
export { deploymentModel } from './state/model';
export { rollbackTarget } from './rollout/rollback';
export { standingObstacleToHealing, successorOnLoss, vmsToHeal } from './hosts/successors-on-loss';
export { isHalted } from './state/rollout-state';
