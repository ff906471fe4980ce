import { type Image, imageName } from '@billet/contracts';
import { loadDocument } from '../document/document';
import { render } from '../document/render';
import { manifestFileSchema } from './manifest-schema';
import { Reader } from '../schema/reader';
import { imageFor } from './stemcells';

/**
 * A deployed manifest, as a file that deploys the same again. Where `latest` now means another image, it is replaced by
 * the version that was deployed. `deployed` has the names of the revision's images.
 */
export function pinned(text: string, deployed: readonly string[], images: readonly Image[]): string {
  const file = { name: 'the deployed manifest', text };
  const reader = new Reader(loadDocument({ file }));
  const own = images.filter((image) => deployed.includes(imageName(image)));
  const ops = reader.read(manifestFileSchema).stemcells.flatMap((stemcell, position) => {
    const [then, now] = [own, images].map((among) => imageFor(reader, [], stemcell, among));
    return then && then !== now ? { type: 'replace', path: `/stemcells/${position}/version`, value: then.version } : [];
  });
  if (ops.length === 0) return text;
  const { root } = loadDocument({ file, ops: [{ name: 'pinning', text: JSON.stringify(ops) }] });
  return `# A newer image has been uploaded, so "latest" is given as the version that was deployed.\n${render(root)}`;
}
