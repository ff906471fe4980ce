export interface ServerRef {
  readonly backend: string;
  readonly name: string;
}

export interface Server extends ServerRef {
  readonly enabled: boolean;
  /** Requests that it is serving, or that are queued for it. */
  readonly open: number;
}

/** What a running proxy has. */
export interface Picture {
  readonly backends: ReadonlySet<string>;
  readonly servers: readonly Server[];
}

/** A server is added disabled. `enable` and then `disable` are done as one step, so that there is never a gap. */
export interface Changes {
  readonly add: (ServerRef & { readonly address: string; readonly port: number })[];
  readonly enable: ServerRef[];
  readonly disable: ServerRef[];
  readonly remove: ServerRef[];
}
