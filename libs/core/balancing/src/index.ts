export { BalancerCore } from './balancer-core';
export type { Changes, Picture, Server, ServerRef } from './proxy';
