export { Authority } from './authority';
export { initFleet, readStoreSetup } from './fleet-folder';
export { ANY_HOST, VIEWER_QUERIES } from './rights';
