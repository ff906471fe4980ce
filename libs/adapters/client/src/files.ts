import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { BadInput, LIMITS, messageOf, type SourceFile } from '@billet/contracts';

const FAULTS = new Map([
  ['ENOENT', 'there is no such file'],
  ['EISDIR', 'it is a folder, not a file'],
  ['EACCES', 'you may not read it'],
  ['ERR_ENCODING_INVALID_ENCODED_DATA', 'it is not UTF-8 text. Save it as UTF-8'],
]);

export const faultIn = (file: string, error: unknown): BadInput =>
  new BadInput([
    { file, line: null, message: FAULTS.get((error as NodeJS.ErrnoException).code ?? '') ?? messageOf(error) },
  ]);

/** Reads a file that a user wrote. It may be a pipe. */
export async function readSource(name: string): Promise<SourceFile> {
  try {
    const bytes = await buffer(createReadStream(name, { end: LIMITS.fileBytes }));
    if (bytes.length > LIMITS.fileBytes) throw new Error(`it is over the limit of ${LIMITS.fileBytes / 2 ** 20} MiB`);
    return { name, text: new TextDecoder('utf-8', { fatal: true }).decode(bytes) };
  } catch (error) {
    throw faultIn(name, error);
  }
}
