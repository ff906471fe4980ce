// Bundles the simulation, which then runs several times as fast as under jest, and runs it.
// `--plant NAME`, as the first argument, puts a bug into the bundle first. The rest go to main.ts.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';

const PLANTS = {
  'no-floor-check': [
    'libs/deployment/src/budget.ts',
    'export function floorFor',
    'export const floorFor = () => ({ floor: 0 }); function unused',
  ],
  'no-version-check-on-append': [
    'test/support/simulated-stream.ts',
    'after.version - events.length !== this.events.length',
    'false',
  ],
  'no-version-check-on-orders': ['libs/host/src/agent-core.ts', 'if (isOlder(stamp, tenant.stamp)) return;', ''],
  'no-version-check-on-asks': [
    'libs/fleet/src/asks.ts',
    'if (asOf < (fleet.asOf.get(deployment) ?? 0)) return null;',
    '',
  ],
  'commands-not-idempotent': ['libs/deployment/src/commands.ts', 'if (state.tasks.has(id)) return;', ''],
  'claims-not-idempotent': ['libs/fleet/src/allocator.ts', '.filter(({ vm }) => !fleet.claims.has(vm))', ''],
};

const plugins = [];
if (process.argv[2] === '--plant') {
  const [, name] = process.argv.splice(2, 2);
  if (!Object.hasOwn(PLANTS, name)) throw new Error(`The plants are: ${Object.keys(PLANTS).join(', ')}.`);
  const [file, right, wrong] = PLANTS[name];
  const source = readFileSync(file, 'utf8');
  if (!source.includes(right)) throw new Error(`${file} no longer has: ${right}`);
  const planted = () => ({ contents: source.replace(right, wrong), loader: 'ts' });
  plugins.push({ name, setup: (bundler) => bundler.onLoad({ filter: new RegExp(`${file}$`) }, planted) });
}

const folder = mkdtempSync(join(tmpdir(), 'billet-simulation-'));
const outfile = join(folder, 'simulation.mjs');
try {
  await build({
    entryPoints: ['test/simulation/faults/main.ts'],
    outfile,
    plugins,
    bundle: true,
    format: 'esm',
    platform: 'node',
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  });
  await import(outfile);
} finally {
  rmSync(folder, { recursive: true });
}
