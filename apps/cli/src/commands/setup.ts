import { PLAN_MS, uploadImageBytes } from '@billet/client';
import { hashSchema, imageName, labelSchema, Refused } from '@billet/contracts';
import { runTask } from '../following';
import { type DocumentFlags, type PlanFlags, UsageError } from '../options';
import { showCloudConfigPlan } from '../plan-text';
import { reportDryRun } from '../planning';
import type { Session } from '../session';
import { sourcesOf } from '../sources';

export async function updateCloudConfig(
  session: Session,
  path: string,
  flags: DocumentFlags & PlanFlags,
): Promise<void> {
  const { out, globals } = session;
  const { loadDocument, readCloudConfig } = await import('@billet/manifest');
  const config = await sourcesOf(path, flags);
  out.warn(readCloudConfig(loadDocument(config)).warnings);
  if (flags.dryRun || !(out.json && globals.nonInteractive)) {
    const plan = await session.ask('cloudConfigPlan', { config }, PLAN_MS);
    const show = (): void => showCloudConfigPlan(out, plan);
    if (flags.dryRun) return reportDryRun(session, { ...plan, plan, show });
    show();
    out.say();
  }
  await runTask(session, { type: 'update-cloud-config', config });
}

interface ImageFlags {
  readonly os: string;
  readonly version: string;
  readonly sha256?: string;
  readonly architecture?: string;
}

/** The scheduler reads the whole image back to verify it before it answers. */
const VERIFY_MS = 3_600_000;

export async function uploadImage(
  session: Session,
  source: string,
  { os, version, architecture, sha256 }: ImageFlags,
): Promise<void> {
  const { out } = session;
  const expected = sha256?.toLowerCase().replace(/^sha256:/, '');
  if (expected !== undefined && !hashSchema.safeParse(expected).success)
    throw new UsageError('--sha256 takes 64 hexadecimal digits.');
  if (![os, version].every((label) => labelSchema.safeParse(label).success))
    throw new UsageError('--os and --version each take one line of 1 to 128 characters.');
  const show = (share: number): unknown =>
    out.live && out.stream.write(`\rUploading: ${Math.floor(share * 100)}%${share === 1 ? '\n' : ''}`);
  const uploaded = await uploadImageBytes((await session.client()).bus, source, expected, show);
  if (expected === undefined && /^https?:/i.test(source))
    out.complain('Warning: with no --sha256, nothing shows that the download is what its maker published.');
  await runTask(session, { type: 'register-image', os, version, architecture, ...uploaded }, VERIFY_MS);
}

export async function deleteImage(session: Session, name: string): Promise<void> {
  const image = (await session.ask('catalog', {})).images.find((one) => imageName(one) === name);
  if (!image) throw new Refused(`There is no image ${name}. "billet images" lists them. Name one as OS/VERSION.`);
  await session.confirm(`Delete image ${name} for good?`);
  await runTask(session, { type: 'delete-image', os: image.os, version: image.version });
}
