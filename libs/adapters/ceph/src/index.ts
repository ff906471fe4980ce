export { CephCluster } from './cluster';
export { CephTools, unlessAbsent } from './tools';
