export * from './changes';
export * from './cluster';
export * from './demo';
export * from './deploying';
export * from './history';
export * from './lists';
export * from './setup';
