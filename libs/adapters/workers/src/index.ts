export { History, type ReplayJobs } from './history';
export { historyJobs } from './history-jobs';
export { RecentStates } from './recent-states';
export { serveJobs } from './serve';
export { Workers } from './workers';
