#!/usr/bin/env node
import { buildProgram } from './program';

// A reader that has had enough, such as `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

await buildProgram().parseAsync();
