export { belongsInLog, describeEvent, REASONS } from './events';
export { describeFailure } from './failures';
export { describeChoice, eventView, rejection, taskView } from './views';
