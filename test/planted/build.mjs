// node test/planted/build.mjs FOLDER BUG...: builds FOLDER/dist/billet.js with those bugs in it.
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { COMMON, ENTRY_POINTS } from '../../infra/build.mjs';
import { planting } from './plant.mjs';

const [folder, ...bugs] = process.argv.slice(2);
const outdir = join(folder, 'dist');
await build({ ...COMMON, entryPoints: ENTRY_POINTS, outdir, logLevel: 'error', plugins: [planting(bugs)] });
for (const name of ['node_modules', 'package.json']) symlinkSync(resolve(name), join(folder, name));
