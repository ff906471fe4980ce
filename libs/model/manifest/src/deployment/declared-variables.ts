import type { z } from 'zod';
import type { Document } from '../document/document';
import { child, dataOf } from '../document/tree';
import { field, flag, integer, list, listOrOne, maybe, oneOf, or, text } from '../schema/fields';
import { Reader } from '../schema/reader';
import { requireUnique } from '../schema/references';
import { section } from '../schema/sections';

/* A manifest's `variables`: what --vars-store generates. */

const variableName = field("a variable's name", (written) => /^[-/.\w\p{L}]+$/u.exec(written.trim())?.[0]);

const optionsSchema = section(
  {
    length: maybe(integer(4, 1024)),
    username: maybe(text),
    key_length: maybe(oneOf(['2048', '3072', '4096'])),
    is_ca: or(flag, false),
    self_sign: or(flag, false),
    ca: maybe(variableName),
    common_name: maybe(text),
    organization: maybe(text),
    alternative_names: or(listOrOne(text), []),
    extended_key_usage: or(listOrOne(oneOf(['client_auth', 'server_auth'])), []),
    /** Days. */
    duration: or(integer(1, 36_500), 365),
  },
  { ignored: 'any' },
);

const variableSchema = section(
  { name: variableName, type: oneOf(['password', 'user', 'rsa', 'ssh', 'certificate']), options: maybe(optionsSchema) },
  { ignored: 'any' },
);
export type DeclaredVariable = z.infer<typeof variableSchema>;

const headSchema = section(
  { variables: or(list(section({ name: variableName }, { ignored: 'any' })), []) },
  { ignored: 'any' },
);

/** The value that a variable has been given, as plain data. Undefined if it has none. */
export const valueOfVariable = ({ variables }: Document, name: string): unknown => {
  const node = variables.get(name);
  return node && dataOf(node);
};

/** The declared variables that have no value yet, each after the authority that is to sign it. Only those have to be well-formed. */
export function variablesToGenerate(document: Document): DeclaredVariable[] {
  const reader = new Reader(document);
  const { variables } = reader.read(headSchema);
  requireUnique(
    reader,
    variables.map(({ name }) => name),
    (position) => ['variables', position, 'name'],
  );
  const lacking = new Map(
    variables.flatMap(({ name }, position) => {
      const variable = document.variables.has(name)
        ? undefined
        : reader.readAt(['variables', position], variableSchema);
      return variable ? [[name, { variable, path: ['variables', position, 'options'] }] as const] : [];
    }),
  );
  reader.stopIfFailed();
  const ordered = new Set<DeclaredVariable>();
  for (const { variable, path } of lacking.values()) {
    const { type, options } = variable;
    const chain = [variable];
    for (
      let signer = lacking.get(options?.ca ?? '');
      type === 'certificate' && signer;
      signer = lacking.get(signer.variable.options?.ca ?? '')
    ) {
      if (chain.includes(signer.variable)) {
        reader.fail([...path, 'ca'], 'leads back to a certificate that it is to sign');
        break;
      }
      chain.unshift(signer.variable);
    }
    for (const one of chain) ordered.add(one);
    if (type !== 'certificate') continue;
    const fault = signerFault(document, options, lacking.get(options?.ca ?? '')?.variable);
    if (fault !== null) reader.fail(options?.ca === undefined ? path : [...path, 'ca'], fault);
  }
  reader.stopIfFailed();
  return [...ordered];
}

function signerFault(
  { variables }: Document,
  options: DeclaredVariable['options'],
  declared: DeclaredVariable | undefined,
): string | null {
  if (options?.ca === undefined) return options?.is_ca || options?.self_sign ? null : 'needs ca, or is_ca: true';
  const given = variables.get(options.ca);
  if (given)
    return child(given, 'certificate') && child(given, 'private_key')
      ? null
      : `names ${options.ca}, whose value has no certificate and private_key`;
  if (!declared) return `names ${options.ca}, which is neither declared nor given`;
  return declared.type === 'certificate' && declared.options?.is_ca
    ? null
    : `names ${options.ca}, which is not a certificate with is_ca: true`;
}
