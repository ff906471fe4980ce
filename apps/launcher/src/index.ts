import type { ServeRequest } from './serve';

export { down, runDetached, type Started, up } from './lifecycle';
export type { AgentOptions, ServeRequest } from './serve';
export type { Settings } from './settings';

export const serve = async (request: ServeRequest): Promise<void> => (await import('./serve')).serve(request);
