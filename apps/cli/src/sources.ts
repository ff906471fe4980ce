import { readSource } from '@billet/client';
import type { SourceFile, Sources } from '@billet/contracts';
import { type DocumentFlags, UsageError } from './options';

function split(assignment: string, flag: string): SourceFile {
  const equals = assignment.indexOf('=');
  // The error does not repeat what was typed, which may be a secret that lost its name.
  if (equals < 1) throw new UsageError(`${flag} takes NAME=${flag === '-v' ? 'VALUE' : 'FILE'}.`);
  return { name: assignment.slice(0, equals), text: assignment.slice(equals + 1) };
}

const fromEnvironment = (prefix: string): SourceFile[] =>
  Object.entries(process.env).flatMap(([key, text = '']) =>
    key.startsWith(`${prefix}_`) ? { name: key.slice(prefix.length + 1), text } : [],
  );

async function fromFile(assignment: string): Promise<SourceFile> {
  const { name, text: path } = split(assignment, '--var-file');
  return { name, text: JSON.stringify((await readSource(path)).text) };
}

/** As in BOSH, -v wins over --var-file, which wins over -l, which wins over --vars-env, which wins over --vars-store. */
export async function sourcesOf(path: string, flags: DocumentFlags): Promise<Sources> {
  const { opsFile = [], varsFile = [], varFile = [], varsEnv = [], var: assignments = [] } = flags;
  const sources = {
    file: await readSource(path),
    ops: await Promise.all(opsFile.map(readSource)),
    defaults: varsEnv.flatMap(fromEnvironment),
    varFiles: await Promise.all(varsFile.map(readSource)),
    vars: [...(await Promise.all(varFile.map(fromFile))), ...assignments.map((one) => split(one, '-v'))],
  };
  return flags.varsStore === undefined
    ? sources
    : (await import('./variables/vars-store')).withVarsStore(sources, flags.varsStore);
}
