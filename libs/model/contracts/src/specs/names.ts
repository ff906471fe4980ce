import { z } from 'zod';

/** A name that is safe in a subject, a path, a host name and a command line. */
export const nameSchema = z
  .string()
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}$/,
    'must be at most 128 letters, digits, dots, dashes and underscores, and start with a letter or digit',
  );

/** Free text that is only ever compared and shown, never put in a subject or a path. */
export const labelSchema = z.string().regex(/^\P{Cc}{1,128}$/u, 'must be one line of 1 to 128 characters');

export const hashSchema = z.string().regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 sum: 64 hexadecimal digits');
export const countSchema = z.int().nonnegative();
export const ipSchema = z.ipv4();

/** Compares by code unit, so that every machine and locale gives the same order. */
export const byName = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
