import type { Path, Reader } from './reader';
import { choicesFor } from './spelling';

export function requireUnique(reader: Reader, names: readonly string[], pathOf: (position: number) => Path): void {
  const seen = new Set<string>();
  names.forEach((name, position) => {
    if (seen.has(name)) reader.fail(pathOf(position), `repeats ${name}, which is already taken by an earlier entry`);
    seen.add(name);
  });
}

/** Finds what a name refers to, or reports that it refers to nothing. */
export function lookUp<T extends { readonly name: string }>(
  reader: Reader,
  path: Path,
  name: string,
  kind: string,
  known: readonly T[],
): T | undefined {
  const found = known.find((one) => one.name === name);
  if (!found)
    reader.fail(
      path,
      `names an unknown ${kind}, ${name}. ${choicesFor(
        name,
        known.map((one) => one.name),
      )}`,
    );
  return found;
}

export function requireZones(reader: Reader, path: Path, azs: readonly string[], known: readonly string[]): void {
  const zones = known.map((name) => ({ name }));
  azs.forEach((az, position) => lookUp(reader, [...path, position], az, 'zone', zones));
}
