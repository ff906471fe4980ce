export { HealthCore, type HealthInput } from './health-core';
