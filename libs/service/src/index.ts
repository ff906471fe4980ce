export type { Logger } from 'pino';
export { BUS, createLog, LOG, type RunningService, type ServiceOptions, startService, STORE } from './application';
export { Pump } from './pump';
export { OnCommand, OnNotice, OnQuery } from './routes';
export { StreamOwner } from './stream-owner';
export { eventsOf, takeCommand, taskReply, tasksOf } from './task-desk';
