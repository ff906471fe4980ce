export { recommend } from './recommend';
export { addSample, emptySummary, KEPT_MS, seriesOf, type Summary, summarySchema } from './summary';
export { type Measured, measuredIn, usageTotals, usageView } from './views';
