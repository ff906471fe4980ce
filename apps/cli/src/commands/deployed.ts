import { NotFound } from '@billet/contracts';
import { showDiff } from '../plan-text';
import type { Session } from '../session';

/* The commands that print what is deployed, as files that can be applied again. */

async function printFile({ out }: Session, text: string): Promise<void> {
  const { dataOf, loadDocument } = await import('@billet/manifest');
  if (out.json) out.result(dataOf(loadDocument({ file: { name: 'the file', text } }).root));
  else process.stdout.write(text);
}

export async function manifest(session: Session, { revision }: { revision?: number }): Promise<void> {
  const { text } = await session.ask('manifest', { deployment: await session.deployment(), revision });
  await printFile(session, text);
}

export async function cloudConfig(session: Session): Promise<void> {
  const [{ cloudConfigFile }, { cloudConfig: config }] = await Promise.all([
    import('@billet/manifest'),
    session.ask('catalog', {}),
  ]);
  if (!config) throw new NotFound('There is no cloud config yet. Set one with "billet update-cloud-config FILE".');
  await printFile(session, cloudConfigFile(config));
}

export async function diff(session: Session, from: number, revision: number): Promise<void> {
  const { out } = session;
  const lines = await session.ask('diff', { deployment: await session.deployment(), from, revision });
  out.result(lines, () =>
    lines.length > 0 ? showDiff(out, lines) : out.say(`Revisions ${from} and ${revision} are the same.`),
  );
}
