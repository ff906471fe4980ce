export { type Forecast, forecast } from './forecast';
export { type Conductor, Rehearsal, type RehearsalOptions, type Scheduler } from './rehearsal';
export { forecastDrain } from './drain-forecast';
export { confirmationOf, refusalIfStale } from './confirmations';
export { isBeingDrained } from './ongoing';
