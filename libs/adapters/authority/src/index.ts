export { Authority } from './authority';
export { initFleet, readStoreSetup } from './fleet-folder';
export { VIEWER_QUERIES } from './rights';
