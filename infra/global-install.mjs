// While `npm install --global GIT_URL` builds its temporary clone, it links that clone to where the package belongs. It
// then unpacks through the link and deletes the clone, which leaves nothing. Whatever else it had unpacked there is lost
// too, which is one reason that the package bundles its dependencies.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join, sep } from 'node:path';

export function unlinkTemporaryClone() {
  const { npm_config_global: isGlobal, npm_config_global_prefix: prefix, npm_config_cache: cache } = process.env;
  if (isGlobal !== 'true' || !prefix || !cache) return;
  const [clone, place] = [process.cwd(), join(prefix, 'lib/node_modules/billet')];
  if (!existsSync(place) || realpathSync(place) !== clone || !clone.startsWith(realpathSync(cache) + sep)) return;
  unlinkSync(place);
  mkdirSync(place);
}
