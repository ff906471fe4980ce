export { type Forecast, forecast } from './forecast';
export { type Conductor, Rehearsal, type RehearsalOptions, type Scheduler } from './rehearsal';
export { forecastDrain, forecastFleet } from './fleet-forecast';
export { confirmationOf, refusalIfStale } from './confirmations';
export { deploymentsConcerned, isBeingDrained } from './ongoing';
export { type Rehearse, remediesFor } from './remedies';
