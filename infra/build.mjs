// Builds dist/.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { build } from 'esbuild';

/** Native code, and packages that a dependency loads only for features that Billet does not use. All else is bundled. */
const EXTERNAL = [
  'libsql',
  'testcontainers',
  ...['@nestjs/websockets/*', '@nestjs/platform-express', 'class-validator', 'class-transformer'],
  ...['@grpc/*', 'amqplib', 'amqp-connection-manager', 'ioredis', 'kafkajs', 'mqtt'],
];

/** Bundled CommonJS packages expect these. */
const COMMONJS = `const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);
const __filename = process.getBuiltinModule('node:url').fileURLToPath(import.meta.url);
const __dirname = process.getBuiltinModule('node:path').dirname(__filename);`;

export const COMMON = {
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: EXTERNAL,
  banner: { js: COMMONJS },
  logLevel: 'warning',
};

/** The page takes a few helpers from the pure libraries. This leaves the rest of them out, and zod with it. */
const onlyWhatIsUsed = {
  name: 'only what is used',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\.?\// }, ({ path, resolveDir }) =>
      relative('.', resolveDir).startsWith('libs/')
        ? { path: join(resolveDir, `${path}.ts`), sideEffects: false }
        : null,
    ),
};

const buildDashboard = () =>
  build({
    entryPoints: ['main.tsx', 'main.css', 'index.html', 'icon.svg'].map((file) => `apps/dashboard/src/${file}`),
    outdir: 'dist/dashboard',
    loader: { '.html': 'copy', '.svg': 'copy' },
    external: ['node:*'],
    plugins: [onlyWhatIsUsed],
    bundle: true,
    minify: true,
    format: 'esm',
    logLevel: 'warning',
  });

/** The licences of the packages that these bundled files come from. */
function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const texts = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const named = readdirSync(folder).filter((one) => /^(licen[cs]e|notice)/i.test(one));
    return [`${name} ${version}: ${license}`, ...named.map((one) => readFileSync(join(folder, one), 'utf8'))].join(
      '\n\n',
    );
  });
  return texts.join(`\n${'='.repeat(80)}\n`);
}

/** The program, and the scripts of its worker threads. */
export const ENTRY_POINTS = {
  billet: 'apps/cli/src/main.ts',
  'conductor-worker': 'apps/conductor/src/worker.ts',
  'pulse-worker': 'libs/adapters/bus/src/pulse-worker.ts',
  'scheduler-worker': 'apps/scheduler/src/worker.ts',
};

export async function buildAll() {
  rmSync('dist', { recursive: true, force: true });
  const entryPoints = { ...ENTRY_POINTS, client: 'libs/adapters/client/src/package.ts' };
  const { metafile } = await build({ ...COMMON, entryPoints, outdir: 'dist', metafile: true });
  writeFileSync('dist/licences.txt', licencesOf(Object.keys(metafile.inputs)));
  await build({
    ...COMMON,
    entryPoints: ['test/bench/main.ts'],
    outdir: 'dist/bench',
    external: [...EXTERNAL, 'playwright-core'],
  });
  await buildDashboard();
  chmodSync('dist/billet.js', 0o755);
}

/** The client's declarations. The workspace's aliases mean nothing to another project, so they become paths. */
export function buildTypes() {
  execFileSync('node_modules/.bin/tsc', ['-p', 'infra/tsconfig.types.json'], { stdio: ['ignore', 2, 2] });
  const { paths } = JSON.parse(readFileSync('tsconfig.base.json', 'utf8')).compilerOptions;
  const declarationsOf = (alias) => join('dist/types', relative('libs', paths[alias][0])).replace(/\.ts$/, '');
  for (const name of readdirSync('dist/types', { recursive: true }).filter((one) => one.endsWith('.d.ts'))) {
    const file = join('dist/types', name);
    const text = readFileSync(file, 'utf8')
      .replace(
        /(?<=(?:from |import\()['"])@billet\/[\w-]+/g,
        (alias) => `./${relative(dirname(file), declarationsOf(alias))}`,
      )
      .replace(/(?<=(?:from |import\()['"])\.[^'"]+/g, '$&.js');
    writeFileSync(file, text);
  }
}
