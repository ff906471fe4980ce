import { PLAN_MS } from '@billet/client';
import { BadInput, type Plan, type Sources } from '@billet/contracts';
import { runTask } from '../following';
import { type DocumentFlags, type ForceFlag, type PlanFlags, UsageError } from '../options';
import { previewOf, report, type Sendable, sendConfirmed } from '../planning';
import { checkedName, type Session } from '../session';
import { sourcesOf } from '../sources';

type DeployFlags = DocumentFlags & ForceFlag & PlanFlags & { readonly reattach?: boolean; readonly team?: string };

/** The file is read here first, so that a broken one is reported even with no cluster to ask. */
async function planFor(session: Session, manifest: Sources, { force, reattach, team }: DeployFlags): Promise<Plan> {
  const { loadDocument, manifestName } = await import('@billet/manifest');
  const name = manifestName(loadDocument(manifest));
  if (team !== undefined) checkedName(team, 'team');
  const named = session.anyDeployment;
  if (named !== null && named !== name)
    throw new UsageError(`${manifest.file.name} is the manifest of ${name}, not of ${named}.`);
  const made = await session.ask('plan', { manifest, force, reattach, team }, PLAN_MS);
  session.out.warn(made.warnings);
  return made;
}

export async function plan(session: Session, path: string, flags: DeployFlags): Promise<void> {
  report(session, previewOf(await planFor(session, await sourcesOf(path, flags), flags)));
}

/** Unlike other commands, a deploy is planned in a script too, and is not begun unless it fits. */
export async function deploy(session: Session, path: string, flags: DeployFlags): Promise<void> {
  if (flags.dryRun) return plan(session, path, flags);
  const { out, globals } = session;
  const manifest = await sourcesOf(path, flags);
  const made = await planFor(session, manifest, flags);
  const shown = previewOf(made);
  if (!out.json || !globals.nonInteractive) shown.show(out);
  if (!made.fits && !globals.nonInteractive) {
    out.complain(made.error ?? '');
    out.result({ error: made.error, problems: [], remedies: made.remedies });
    process.exitCode = 1;
    return;
  }
  await session.confirm('Deploy?');
  // A deploy that cannot fit is sent all the same, so that its refusal is recorded.
  const order = {
    type: 'deploy',
    deployment: made.deployment,
    manifest,
    force: flags.force,
    reattach: flags.reattach,
    team: flags.team,
    rehearse: !made.fits,
  } as const;
  const planned: Sendable = {
    preview: async () => previewOf(await planFor(session, manifest, flags)),
    send: (confirmation) => runTask(session, { ...order, confirmation }),
  };
  await sendConfirmed(session, planned, shown);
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
