export { ChoiceFinder } from './choices';
export type { FleetIntent } from './commands';
export { copyOfFleet, fleetFromCopy } from './copy';
export { evolveFleet } from './evolve';
export { FleetCore, type FleetInput, PENALTY_MS } from './fleet-core';
export { awaitsFence } from './silence';
export { emptyFleet, type Fleet } from './state';
export { diskViews, healingView, hostViews } from './views';
