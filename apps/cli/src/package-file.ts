import { fileURLToPath } from 'node:url';

/** A file of the package. All built code lies directly in dist/, one level below its root. */
export const packageFile = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));
