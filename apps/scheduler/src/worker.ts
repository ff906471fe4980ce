// The entry point of the scheduler's worker threads.
import { serveJobs } from '@billet/workers';
import { schedulerJobs } from './jobs/jobs';

serveJobs(schedulerJobs);
