import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where set-up puts what Debian does not have. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'billet');

export const SERVER_PATH = [process.env.PATH, '/usr/sbin', join(CACHE, 'mongodb/bin')].join(':');
