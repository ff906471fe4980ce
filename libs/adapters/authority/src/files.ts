import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';

export async function writeSecret(path: string, content: string | object): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const text = typeof content === 'string' ? content : `${JSON.stringify(content, null, 2)}\n`;
  await writeFileAtomic(path, text, { mode: 0o600 });
}
