export interface Listen {
  readonly host: string;
  readonly port: number;
}

/** HOST:PORT, or a port alone, which is on loopback. */
export function parseListen(text: string): Listen | undefined {
  const [, host = '127.0.0.1', port] = /^(?:([\w.-]+):)?(\d{1,5})$/.exec(text.trim()) ?? [];
  return port !== undefined && Number(port) <= 65_535 ? { host, port: Number(port) } : undefined;
}
