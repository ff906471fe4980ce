import { createHash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

/** JSON with sorted keys: equal values give equal text. */
export const canonical = (value: unknown): string => stringify(value) ?? 'null';

export const hashOf = (value: unknown): string => sha256(canonical(value));
