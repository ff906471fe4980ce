import type { ServeRequest } from './serve';

export type { AgentOptions } from './agent';
export { down, reloadUsers, runDetached, type Started, up } from './lifecycle';
export type { ServeRequest } from './serve';
export type { Settings } from './settings';
export { linkKey, localKeyFile, requireKeys, serviceKeyFile } from './encryption';
export { backUp, encryptAt, restoreLocal, restoreTo, type StoreAddress, storeOf } from './stores';

export const serve = async (request: ServeRequest): Promise<void> => (await import('./serve')).serve(request);
export const stopGuests = async (config: string): Promise<number> => (await import('./agent')).stopGuests(config);
