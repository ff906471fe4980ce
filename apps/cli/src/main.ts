#!/usr/bin/env node
// Nest's decorators need this, and esbuild does not keep the order of imports across the chunks of a bundle.
import 'reflect-metadata';
import { completions } from './completion';
import { buildProgram } from './program';

// A closed pipe, as after `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

// --version is handled here. As a flag of the program it would take the place of upload-image's own.
const args = process.argv.slice(2);
if (args[0] === '__complete')
  process.stdout.write(
    completions(buildProgram(), args.slice(1))
      .map((word) => `${word}\n`)
      .join(''),
  );
else await buildProgram().parseAsync(args.join() === '--version' ? ['version'] : args, { from: 'user' });
