// Bundles the simulation, which then runs several times as fast as under jest, and runs it.
// `--plant NAME`, as the first argument, puts a bug into the bundle first. The rest go to main.ts.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { planting } from '../../planted/plant.mjs';

const bugs = process.argv[2] === '--plant' ? process.argv.splice(2, 2).slice(1) : [];
const plugins = [planting(bugs)];
const folder = mkdtempSync(join(tmpdir(), 'billet-simulation-'));
const outfile = join(folder, 'simulation.mjs');
try {
  await build({
    entryPoints: ['test/simulation/faults/main.ts'],
    outfile,
    plugins,
    bundle: true,
    logLevel: 'error',
    format: 'esm',
    platform: 'node',
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  await import(outfile);
} finally {
  rmSync(folder, { recursive: true });
}
