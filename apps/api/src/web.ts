import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '@billet/contracts';
import { asyncApiDocument, openApiDocument } from '@billet/routes';
import type { Logger } from '@billet/service';
import rateLimit from '@fastify/rate-limit';
import fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest, LogController } from 'fastify';
import { detailsOf, HttpProblem, problemOf } from './problems';
import { YamlBody } from './requests';
import type { ApiSettings } from './settings';

/* What every request meets, whatever its route: limits, headers, errors, and the pages that need no token. */

const HEADERS = {
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

const ASSETS = {
  '/': ['index.html', 'text/html'],
  '/main.js': ['main.js', 'text/javascript'],
  '/main.css': ['main.css', 'text/css'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;

export const tokenOf = ({ headers }: FastifyRequest): string =>
  /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';

function complain(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const problem = problemOf(error);
  if (problem.status === 500) request.log.error({ err: error }, `${request.method} ${request.routeOptions.url ?? ''}`);
  void reply.status(problem.status).headers(problem.headers).type('application/problem+json').send(detailsOf(problem));
}

/** `familiar` names a token that has worked recently. Any other caller is limited by address, and far more tightly. */
export async function createWeb(
  { tls, assets }: ApiSettings,
  log: Logger,
  familiar: (token: string) => string | undefined,
): Promise<FastifyInstance> {
  // The id that resumes a stream of events grows with the number of deployments.
  const sizes = { maxHeaderSize: 2 ** 19 };
  const web = fastify({
    ...(tls === undefined ? { http: sizes } : { https: { key: tls, cert: tls, ...sizes } }),
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: LIMITS.messageBytes,
    routerOptions: { maxParamLength: 2000 },
    forceCloseConnections: true,
    frameworkErrors: complain,
  } as object) as unknown as FastifyInstance;
  web.addHook('onRequest', (_, reply, done) => {
    void reply.headers(HEADERS);
    done();
  });
  await web.register(rateLimit, {
    timeWindow: 10_000,
    keyGenerator: (request) => familiar(tokenOf(request)) ?? request.ip,
    max: (request, key) => (key === request.ip ? LIMITS.strangersRequests : LIMITS.callersRequests),
    errorResponseBuilder: (_, { max, after }) =>
      new HttpProblem(429, `The limit is ${max} requests in ten seconds. Try again in ${after}.`),
  });
  web.setErrorHandler(complain);
  web.setNotFoundHandler({ preHandler: web.rateLimit() }, () => {
    throw new HttpProblem(404, 'There is no such route. /openapi.json lists them.');
  });

  web.removeAllContentTypeParsers();
  const decoded = (read: (text: string) => unknown) => (_: FastifyRequest, bytes: Buffer) =>
    Promise.resolve(bytes)
      .then((whole) => read(new TextDecoder('utf-8', { fatal: true }).decode(whole)))
      .catch(() => {
        // A parser's own message would quote the body, which may be a manifest.
        throw new HttpProblem(400, 'The body is not UTF-8, or is not the JSON that its Content-Type says.');
      });
  web.addContentTypeParser(
    'application/json',
    { parseAs: 'buffer' },
    decoded((text) => JSON.parse(text || '{}')),
  );
  web.addContentTypeParser(
    ['application/yaml', 'application/x-yaml', 'text/yaml'],
    { parseAs: 'buffer' },
    decoded((text) => new YamlBody(text)),
  );
  web.addContentTypeParser('*', (_, stream, done) => done(null, stream));

  const documents = { '/openapi.json': openApiDocument, '/asyncapi.json': asyncApiDocument };
  for (const [path, make] of Object.entries(documents)) {
    let made: string | undefined;
    web.get(path, (_, reply) => reply.type('application/json').send((made ??= JSON.stringify(make()))));
  }
  for (const [path, [file, type]] of Object.entries(ASSETS))
    web.get(path, async (_, reply) => reply.type(`${type}; charset=utf-8`).send(await readFile(join(assets, file))));
  return web;
}
