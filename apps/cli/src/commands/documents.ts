import { COMPLETION_SCRIPTS } from '../completion';
import type { Session } from '../session';

export function completion({ out }: Session, shell: keyof typeof COMPLETION_SCRIPTS): void {
  out.result({ script: COMPLETION_SCRIPTS[shell] }, () => out.say(COMPLETION_SCRIPTS[shell]));
}

export async function schema(
  { out }: Session,
  name: 'manifest' | 'cloud-config' | 'openapi' | 'asyncapi',
): Promise<void> {
  const [{ JSON_SCHEMAS }, routes] = await Promise.all([import('@billet/manifest'), import('@billet/routes')]);
  const made = { ...JSON_SCHEMAS, openapi: routes.openApiDocument, asyncapi: routes.asyncApiDocument }[name]();
  out.result(made, () => out.say(JSON.stringify(made, null, 2)));
}
