export { blobKey, chunksOf, getBlob, putBlob } from './blobs';
export { type Commit, type EventStore, VersionConflict } from './event-store';
export { BrokenStream, describeStream, StoreDamaged, StoreFull } from './faults';
export { initReplicaSet, isMongoUrl, openStore } from './open';
export { type Appended, Stream, type StreamModel } from './stream';
export { type Backup, type BackupSummary, openBackup, requireWhole, writeBackup } from './backup';
export { restoreStateOf, recordRestoreEvent, restoreStream } from './restore-state';
export { LEAST_ROOM_BYTES, roomIn } from './sqlite/free-space';
export { batched } from './mongo/batcher';
