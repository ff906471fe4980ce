export const BUS = Symbol('bus');
export const STORE = Symbol('store');
export const LOG = Symbol('log');
/** An agent's hosts. */
export const HOSTS = Symbol('hosts');
