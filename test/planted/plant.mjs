import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { BUGS } from './bugs.mjs';

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.ts') && !name.endsWith('.spec.ts'))
    .map((name) => resolve(folder, name));

/** An esbuild plugin that puts these bugs into a bundle. The source files stay as they are. */
export function planting(names) {
  const planted = new Map();
  const textOf = (file) => planted.get(file) ?? readFileSync(file, 'utf8');
  for (const name of names) {
    if (!Object.hasOwn(BUGS, name)) throw new Error(`The bugs to plant are: ${Object.keys(BUGS).join(', ')}.`);
    const { folder, right, wrong } = BUGS[name];
    const files = sourcesIn(folder).filter((file) => textOf(file).replace(right, wrong) !== textOf(file));
    if (files.length !== 1)
      throw new Error(`${name} needs one file in ${folder} with ${right}, and found ${files.length}.`);
    planted.set(files[0], textOf(files[0]).replace(right, wrong));
  }
  const load = ({ path }) => (planted.has(path) ? { contents: planted.get(path), loader: 'ts' } : null);
  return { name: 'planted bugs', setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
}
