export { BalancerCore } from './balancer-core';
export type { Changes, ProxyState, Server, ServerRef } from './proxy';
