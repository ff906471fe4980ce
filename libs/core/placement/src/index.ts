export { type Demand, groupKey, type Profile, profileOf } from './demand';
export { explainChoice, explainRefusal, whyMisplaced } from './explanation';
export { extraSpecFault } from './extra-specs';
export { FILTERS } from './filters';
export { aggregatesByHost, type Host, newHost, hostConfigOf, overheadOf } from './host';
export { admits, Placer } from './placer';
export { reachesPool } from './filters/persistent-disk';
