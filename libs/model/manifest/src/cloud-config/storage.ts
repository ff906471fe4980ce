import { poolNameSchema, type StoragePool } from '@billet/contracts';
import { z } from 'zod';
import { field, label, listOrOne, maybe, oneOf } from '../schema/fields';
import { Reader } from '../schema/reader';
import { requireUnique, requireZones } from '../schema/references';
import { section } from '../schema/sections';

/* The cloud config's sections on where data is kept. */

const BUCKET = /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/[\w!*'()=+,@-][\w.!*'()=+,@-]*)*)\/*$/i;

const storeUrl = field("s3://BUCKET/PREFIX, with no keys in it, or a folder's absolute path", (written) => {
  const url = written.trim().replace(/^file:\/\//, '');
  const [, bucket, prefix = ''] = BUCKET.exec(url) ?? [];
  if (bucket !== undefined) return `s3://${bucket}${prefix}`;
  return /^\/\P{Cc}{1,1000}$/u.test(url) ? url : undefined;
});

/** The cloud config is stored in an event, so a password must not get into it. */
const endpoint = field('an http or https URL with no keys or path in it, such as https://s3.example.com', (written) => {
  const url = URL.parse(written.trim());
  return url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` ? url.origin : undefined;
});

export const backupStoreSchema = section({ url: storeUrl, endpoint: maybe(endpoint), region: maybe(label) });

export const storagePoolSchema = section({
  name: label,
  type: oneOf(['rbd']),
  pool: field(
    "a Ceph pool's name, of letters, digits, dots, hyphens and underscores",
    (written) => poolNameSchema.safeParse(written.trim()).data,
  ),
  azs: maybe(listOrOne(label)),
});

/** A pool that names no zones is in all of them. */
export function storagePoolsOf(
  reader: Reader,
  written: readonly z.infer<typeof storagePoolSchema>[],
  all: string[],
): StoragePool[] {
  for (const key of ['name', 'pool'] as const)
    requireUnique(
      reader,
      written.map((one) => one[key]),
      (position) => ['storage_pools', position, key],
    );
  return written.map(({ name, pool, azs = all }, position) => {
    if (azs.length === 0) reader.fail(['storage_pools', position, 'azs'], 'must list at least one zone');
    requireZones(reader, ['storage_pools', position, 'azs'], azs, all);
    return { name, pool, azs };
  });
}
