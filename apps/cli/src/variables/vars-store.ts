import { existsSync } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { readSource } from '@billet/client';
import { BadInput, messageOf, type SourceFile, type Sources } from '@billet/contracts';
import {
  type DeclaredVariable,
  type Document,
  loadDocument,
  valueOfVariable,
  variablesToGenerate,
} from '@billet/manifest';
import writeFileAtomic from 'write-file-atomic';
import { isMap, isScalar, LineCounter, parseDocument, stringify, YAMLMap } from 'yaml';
import { type Authority, generate, type Value } from './generators';

const faultIn = (file: string, message: string): BadInput => new BadInput([{ file, line: null, message }]);

const readStore = async (path: string): Promise<SourceFile> =>
  existsSync(path) ? readSource(path) : { name: path, text: '' };

/** As in BOSH, a variable that is given in any other way wins over the store's. */
function withStore(sources: Sources, store: SourceFile): Sources {
  const { defaults, varFiles, vars } = sources;
  // The environment's variables lose to any file, so those that no other file has are moved ahead of the store.
  const inFiles = defaults.length > 0 ? loadDocument({ ...sources, defaults: [] }).variables : null;
  return {
    ...sources,
    varFiles: [store, ...varFiles],
    vars: [...defaults.filter(({ name }) => !inFiles?.has(name)), ...vars],
  };
}

async function generateAll(
  variables: readonly DeclaredVariable[],
  document: Document,
  file: string,
): Promise<[string, Value][]> {
  const values = new Map<string, Promise<Value>>();
  for (const variable of variables) {
    const ca = variable.type === 'certificate' ? variable.options?.ca : undefined;
    const authority = ca === undefined ? undefined : (values.get(ca) ?? valueOfVariable(document, ca));
    const made = async (): Promise<Value> =>
      generate(variable, (await authority) as Authority | undefined).catch((error: unknown) => {
        throw faultIn(
          file,
          `cannot generate ${variable.name}${ca === undefined ? '' : ` with the certificate and key of ${ca}`}: ${messageOf(error)}`,
        );
      });
    values.set(variable.name, made());
  }
  return Promise.all(Array.from(values, async ([name, value]): Promise<[string, Value]> => [name, await value]));
}

/** A blank entry would reach the guest as an empty password. */
function refuseBlanks({ name: file, text }: SourceFile): void {
  const lineCounter = new LineCounter();
  const { contents } = parseDocument(text, { lineCounter, uniqueKeys: false });
  for (const { key, value } of isMap(contents) ? contents.items : []) {
    if (value !== null && !(isScalar(value) && value.value === null)) continue;
    const message = `${String(key)} has no value. Give it one, or remove the line to have a new one generated`;
    throw new BadInput([{ file, line: lineCounter.linePos(key.range[0]).line, message }]);
  }
}

/** Adds the values to the store, and leaves what it has as it is. */
async function addTo({ name: path, text }: SourceFile, values: readonly [string, Value][]): Promise<void> {
  const store = parseDocument(text, { schema: 'failsafe', uniqueKeys: false });
  for (const [name, value] of values) {
    // The value is quoted as YAML 1.1 needs it, since a password could look like a number.
    const { contents } = parseDocument(stringify(value, { compat: 'yaml-1.1', lineWidth: 0 }), { schema: 'failsafe' });
    if (!isMap(store.contents) || store.contents.items.length === 0)
      store.contents = new YAMLMap() as typeof store.contents;
    store.set(name, contents);
  }
  await writeFileAtomic(path, store.toString({ lineWidth: 0 }), { mode: 0o600 });
}

/** Generates what the document's `variables` declare and nothing gives, keeps that in the file, and returns the sources with it. */
export async function withVarsStore(sources: Sources, path: string): Promise<Sources> {
  const store = await readStore(path);
  const document = loadDocument(withStore(sources, store));
  refuseBlanks(store);
  const lacking = variablesToGenerate(document);
  if (lacking.length === 0) return withStore(sources, store);
  const values = await generateAll(lacking, document, sources.file.name);
  // Two commands at once would each deploy secrets of their own, and only one set would be kept.
  const lock = await open(`${path}.lock`, 'wx').catch((error: unknown) => {
    const isHeld = (error as NodeJS.ErrnoException).code === 'EEXIST';
    throw faultIn(
      path,
      isHeld
        ? `another command is writing it. If none is, delete ${path}.lock`
        : `it cannot be written: ${messageOf(error)}`,
    );
  });
  try {
    if ((await readStore(path)).text === store.text) await addTo(store, values);
  } finally {
    await lock.close();
    await rm(`${path}.lock`);
  }
  return withVarsStore(sources, path);
}
