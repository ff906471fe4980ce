// Bundles the project's own code into dist/. Dependencies stay in node_modules.
import { chmodSync, rmSync } from 'node:fs';
import { build } from 'esbuild';

/** `id` names this version of the source. Snapshots made by any other are not trusted. */
export async function buildAll(id) {
  rmSync('dist', { recursive: true, force: true });
  const common = {
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    outdir: 'dist',
  };
  await build({
    ...common,
    entryPoints: { billet: 'apps/cli/src/main.ts' },
    define: { 'process.env.BILLET_BUILD': JSON.stringify(id) },
    logLevel: 'warning',
  });
  await build({ ...common, entryPoints: ['test/bench/main.ts'], outdir: 'dist/bench', logLevel: 'warning' });
  chmodSync('dist/billet.js', 0o755);
}
