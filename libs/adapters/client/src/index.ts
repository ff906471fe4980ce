export { BilletClient, type Progress, REPLAY_MS } from './client';
export { readSource } from './files';
export { addressOf, clusterFile, homeFolder, type LocalCluster, readLocalCluster } from './home';
export { uploadImageBytes, uploadImageStream } from './upload';
export { tunnelStream } from './tunnel';
export { addressWith, findBus, readCredentials } from './credentials';
export { PLAN_MS, type PlannedOrder, planOf } from './plans';
export { search } from './search';
export { ExportFile, readDiskFile, sendDiskFile } from './disk-files';
