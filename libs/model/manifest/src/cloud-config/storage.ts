import { field, label, maybe } from '../schema/fields';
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
