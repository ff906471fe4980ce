// The entry point of the conductor's worker threads.
import { serveJobs } from '@billet/workers';
import { conductorJobs } from './jobs/jobs';

serveJobs(conductorJobs);
