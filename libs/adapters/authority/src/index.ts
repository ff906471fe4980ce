export { Authority, type Issued } from './authority';
export { initFleet, readStoreSetup } from './fleet-folder';
