/** A caller of the HTTP API. */
export class Caller {
  constructor(
    readonly api: string,
    readonly token: string | null,
  ) {}

  /** `where` is a method and a path below /v1. An object goes as JSON. */
  send(where: string, body?: object | string, headers: Record<string, string> = {}, signal?: AbortSignal) {
    const [method, path] = where.split(' ');
    const isJson = typeof body === 'object' && !(body instanceof Uint8Array);
    return fetch(`${this.api}/v1${path}`, {
      method,
      signal,
      body: isJson ? JSON.stringify(body) : (body as string | undefined),
      headers: {
        ...(this.token !== null && { authorization: `Bearer ${this.token}` }),
        ...(isJson && { 'content-type': 'application/json' }),
        ...headers,
      },
    });
  }

  async call(...args: Parameters<Caller['send']>) {
    const response = await this.send(...args);
    return {
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: JSON.parse(await response.text()),
    };
  }

  async get(path: string) {
    const { status, body } = await this.call(`GET ${path}`);
    expect([status, body.detail]).toEqual([200, undefined]);
    return body;
  }

  /** Reads server-sent events until it has seen enough, and hangs up. */
  async events(
    query: string,
    enough: (events: { stream: string; version: number; type: string }[]) => boolean,
    headers = {},
  ) {
    const done = new AbortController();
    const response = await this.send(`GET /events/stream${query}`, undefined, headers, done.signal);
    const events = [];
    let [rest, id] = ['', ''];
    for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
      const frames = (rest + text).split('\n\n');
      rest = frames.pop()!;
      for (const frame of frames) {
        id = /^id: (.*)$/m.exec(frame)?.[1] ?? id;
        const data = /^data: (.*)$/m.exec(frame)?.[1];
        if (data) events.push(JSON.parse(data));
        if (enough(events)) return { events, id };
      }
    }
    return { events, id };
  }
}
