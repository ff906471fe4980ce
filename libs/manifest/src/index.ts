export { readCloudConfig } from './cloud-config';
export { manifestDiff } from './diff';
export { type Document, loadDocument } from './document/document';
export { render } from './document/render';
export { dataOf } from './document/tree';
export { readFleetFile, type SimulatedFleet } from './fleet-file';
export { type Manifest, manifestName, readManifest } from './manifest';
export { resized } from './resize';
export { readAgentFile } from './agent-file';
