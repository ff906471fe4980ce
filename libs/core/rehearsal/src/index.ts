export { type Forecast, forecast } from './plans/forecast';
export { type Conductor, Rehearsal, type RehearsalOptions, type Scheduler } from './harness/rehearsal';
export { forecastDrain, forecastFleet } from './plans/fleet-forecast';
export { confirmationOf, refusalIfStale } from './plans/confirmations';
export { deploymentsConcerned, isBeingDrained } from './plans/ongoing';
export { type Rehearse, remediesFor } from './remedies/remedies';
export { hostsWithoutSpareRoom, placementTermsOf } from './losses/survey';
export { whatIf } from './losses/what-if';
