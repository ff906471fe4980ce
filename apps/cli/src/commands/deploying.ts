import { BadInput, type Plan, type Sources } from '@billet/contracts';
import { runTask } from '../following';
import { type DocumentFlags, type ForceFlag, UsageError } from '../options';
import { showPlan } from '../plan-text';
import type { Session } from '../session';
import { sourcesOf } from '../sources';

const PLAN_MS = 600_000;

/** A broken file is reported even with no cluster to ask. */
async function planFor(session: Session, manifest: Sources, force: boolean | undefined): Promise<Plan> {
  const { loadDocument, manifestName } = await import('@billet/manifest');
  const name = manifestName(loadDocument(manifest));
  const named = session.anyDeployment;
  if (named !== null && named !== name)
    throw new UsageError(`${manifest.file.name} is the manifest of ${name}, not of ${named}.`);
  const made = await session.ask('plan', { manifest, force }, PLAN_MS);
  session.out.warn(made.warnings);
  return made;
}

export async function plan(session: Session, path: string, flags: DocumentFlags & ForceFlag): Promise<void> {
  const { out } = session;
  const made = await planFor(session, await sourcesOf(path, flags), flags.force);
  out.result(made, () => showPlan(out, made));
  if (made.error === null) return;
  out.complain(made.error);
  process.exitCode = 1;
}

export async function deploy(session: Session, path: string, flags: DocumentFlags & ForceFlag): Promise<void> {
  const { out, globals } = session;
  const { force } = flags;
  const manifest = await sourcesOf(path, flags);
  const made = await planFor(session, manifest, force);
  if (!out.json || !globals.nonInteractive) showPlan(out, made);
  if (!made.fits && !globals.nonInteractive) {
    out.complain(made.error ?? '');
    out.result({ error: made.error, problems: [] });
    process.exitCode = 1;
    return;
  }
  await session.confirm('Deploy?');
  if (!out.json) out.say();
  // What was confirmed is this plan. A deploy that cannot fit is sent all the same, so that its refusal is on record.
  const ifRevision = globals.nonInteractive ? null : made.revision;
  await runTask(session, {
    type: 'deploy',
    deployment: made.deployment,
    manifest,
    force,
    ifRevision,
    rehearse: !made.fits,
  });
}

export async function interpolate(
  { out }: Session,
  path: string,
  flags: DocumentFlags & { varErrs?: boolean },
): Promise<void> {
  const { dataOf, loadDocument, render } = await import('@billet/manifest');
  const { root, unset } = loadDocument(await sourcesOf(path, flags));
  if (flags.varErrs && unset.size > 0) {
    throw new BadInput(
      Array.from(unset, ([name, { file, line }]) => ({ file, line, message: `((${name})) has no value` })),
    );
  }
  out.result(dataOf(root), () => process.stdout.write(render(root)));
}
