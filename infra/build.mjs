// Builds dist/.
import { chmodSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

/** These find their own files or optional peers at run time. The rest are bundled, which makes a command start sooner. */
const EXTERNAL = [
  '@nestjs/*',
  'rxjs',
  'reflect-metadata',
  'libsql',
  'mongodb',
  'pino',
  'write-file-atomic',
  'testcontainers',
];

const COMMON = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: EXTERNAL,
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  logLevel: 'warning',
};

/** `id` names this version of the source. Snapshots made by any other are not trusted. */
export async function buildAll(id) {
  rmSync('dist', { recursive: true, force: true });
  const define = { 'process.env.BILLET_BUILD': JSON.stringify(id) };
  await build({ ...COMMON, entryPoints: { billet: 'apps/cli/src/main.ts' }, outdir: 'dist', define });
  await build({ ...COMMON, entryPoints: ['test/bench/main.ts'], outdir: 'dist/bench' });
  chmodSync('dist/billet.js', 0o755);
}
