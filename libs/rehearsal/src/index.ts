export { type Forecast, forecast } from './forecast';
export { brokenPromises, type Evidence } from './promises';
export { Rehearsal, type RehearsalOptions } from './rehearsal';
export { forecastDrain } from './drain-forecast';
