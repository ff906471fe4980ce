export { blobKey, chunksOf, getBlob, putBlob } from './blobs';
export { type Commit, type EventStore, VersionConflict } from './event-store';
export { openStore } from './open';
export { type Appended, Stream, type StreamModel } from './stream';
