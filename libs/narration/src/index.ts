export { belongsInLog, describeEvent, REASONS } from './events';
export { describeFailure, describeOutage, describeStraggler } from './failures';
export { describeChoice, eventView, rejection, taskView } from './views';
export { describeDifference } from './differences';
export { diagnose } from './diagnosis';
export { inert } from './inert';
export * from './plans';
export { describeMisfit, describeRemedy, remedyLines } from './remedies';
export * from './figures';
