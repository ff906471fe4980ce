/** As package.json has it. */
export const VERSION = '0.2.0';

/** Of the messages on the bus. A message may name it as `v`. Adding a field or a subject does not raise it. */
export const PROTOCOL = 1;
