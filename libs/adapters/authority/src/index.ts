export { Authority } from './authority';
export { initFleet, readStoreSetup } from './fleet-folder';
