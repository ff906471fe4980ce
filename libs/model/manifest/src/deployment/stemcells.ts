import { type Image, imageName } from '@billet/contracts';
import type { WrittenManifest } from './manifest-schema';
import type { Path, Reader } from '../schema/reader';
import { choicesFor } from '../schema/spelling';

const versions = new Intl.Collator('en', { numeric: true });

/** `latest` is the highest version, by number, and `621.latest` the highest that starts with `621.`. */
export function imageFor(
  reader: Reader,
  path: Path,
  stemcell: WrittenManifest['stemcells'][number],
  images: readonly Image[],
): Image | undefined {
  const { os, name, version } = stemcell;
  const wanted = os ?? name;
  if (wanted === undefined) return void reader.fail(path, 'needs an os or a name');
  const exact = images.filter((image) => image.os === wanted);
  // BOSH's full names, such as bosh-warden-boshlite-ubuntu-jammy-go_agent, hold the OS.
  const family =
    exact.length > 0 || os !== undefined ? exact : images.filter((image) => wanted.endsWith(`-${image.os}-go_agent`));
  const prefix = /^(.+\.)?latest$/.exec(version);
  const image =
    family.find((one) => one.version === version) ??
    family
      .filter((one) => prefix && one.version.startsWith(prefix[1] ?? ''))
      .sort((a, b) => versions.compare(a.version, b.version))
      .at(-1);
  if (image) return image;
  const choices = choicesFor(`${wanted}/${version}`, (family.length > 0 ? family : images).map(imageName));
  const key = family.length > 0 ? 'version' : os === undefined ? 'name' : 'os';
  reader.fail(
    [...path, key],
    `names an unknown image, ${wanted}/${version}. ${choices}. Add it with "billet upload-image"`,
  );
  return undefined;
}
