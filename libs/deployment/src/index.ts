export { type Broadcast, concerns, DeploymentCore, type DeploymentInput } from './deployment-core';
export { evolveDeployment } from './evolve';
export { floorOf } from './floor';
export type { Intent, IntentOf } from './intents';
export { ordersFor } from './messages';
export {
  type Deployment,
  emptyDeployment,
  findInstance,
  type Group,
  type Instance,
  isRetiring,
  isServing,
  labelOf,
  shouldRun,
  type Vm,
} from './state';
export type { NewId } from './turn';
export { deploymentView, faceOf, inListOrder, instanceViews, placementsOf, vmViews } from './views';
export { accessGrant } from './access';
export { revisionViews } from './history';
export { clearingOrders, isInTheWay, vmDifferences } from './differences';
export { dismissal } from './epoch';
export { Chronicle } from './chronicle';
