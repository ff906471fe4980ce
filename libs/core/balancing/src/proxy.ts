export interface ServerRef {
  readonly backend: string;
  readonly name: string;
}

export interface Server extends ServerRef {
  readonly enabled: boolean;
  /** Requests that the server is handling, or that are queued for it. */
  readonly open: number;
}

/** The backends and servers that a running proxy has. */
export interface ProxyState {
  readonly backends: ReadonlySet<string>;
  readonly servers: readonly Server[];
}

/**
 * Changes to a proxy. A server is added disabled. `enable` and then `disable` are done in one step, so that there is
 * never a gap.
 */
export interface Changes {
  readonly add: (ServerRef & { readonly address: string; readonly port: number })[];
  readonly enable: ServerRef[];
  readonly disable: ServerRef[];
  readonly remove: ServerRef[];
}
