/** The same version as in package.json. */
export const VERSION = '0.3.0';

/**
 * The version of the messages on the bus, which a message may give as `v`. Adding a field or a subject does not raise
 * it.
 */
export const PROTOCOL = 1;
