import type { AddressInfo } from 'node:net';
import type { Bus } from '@billet/bus';
import { bug, describeIdentity, type Identity, messageOf, nameSchema, Refused } from '@billet/contracts';
import { mayUse, type Route, ROUTES } from '@billet/routes';
import { BUS, LOG, type Logger, Metrics } from '@billet/service';
import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { MultiStepRoutes } from './multi-step-routes';
import { CostlyRequests, isCostly } from './costly';
import { EventStreams } from './event-streams';
import { Authenticator } from './authenticator';
import { Oidc } from './oidc';
import { pageOf } from './paging';
import { HttpProblem } from './problems';
import { type Answer, type Call, type Fields, readRequest, YamlBody } from './requests';
import { API_SETTINGS, type ApiSettings, LISTENING } from './settings';
import { idFor, Tasks } from './tasks';
import { createWeb, tokenOf } from './web';

/** The timeout of slow queries: a plan makes every decision of its deploy, and a restore asks every host. */
const SLOW_MS = 600_000;
const AUDIT_MS = 2000;

/** Serves the table of routes. */
@Injectable()
export class HttpServer implements OnApplicationBootstrap, OnModuleDestroy {
  private web: FastifyInstance | undefined;
  private readonly costly = new CostlyRequests();
  private readonly callers = new WeakMap<FastifyRequest, Identity>();

  constructor(
    @Inject(API_SETTINGS) private readonly settings: ApiSettings,
    @Inject(LISTENING) private readonly listening: { url: string },
    @Inject(BUS) private readonly bus: Bus,
    @Inject(LOG) private readonly log: Logger,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(Authenticator) private readonly authenticator: Authenticator,
    @Inject(Oidc) private readonly oidc: Oidc,
    @Inject(Tasks) private readonly tasks: Tasks,
    @Inject(MultiStepRoutes) private readonly multiStepRoutes: MultiStepRoutes,
    @Inject(EventStreams) private readonly streams: EventStreams,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const { http, tls } = this.settings;
    const web = (this.web = await createWeb(this.settings, this.log, (token) => this.authenticator.familiar(token)));
    web.addHook('onResponse', ({ method, routeOptions }, { statusCode }, done) => {
      this.metrics.requests.inc({ route: `${method} ${routeOptions.url ?? 'unknown'}`, status: statusCode });
      done();
    });
    this.oidc.addRoutes(web);
    for (const route of ROUTES) {
      web.route({
        method: route.method,
        url: `/v1${route.path.replace(/\{(\w+)\}/g, ':$1')}`,
        exposeHeadRoute: false,
        // The token is checked after the rate limit, and before the body is read.
        preParsing: (request) => this.admit(route, request),
        handler: (request, reply) => this.handle(route, request, reply),
      });
    }
    await web.listen(http).catch((error: unknown) => {
      throw new Refused(`Cannot listen on ${http.host}:${http.port}: ${messageOf(error)}.`);
    });
    this.listening.url = `${tls ? 'https' : 'http'}://${http.host}:${(web.server.address() as AddressInfo).port}`;
    if (!tls && !/^(127\.|localhost$)/.test(http.host))
      this.log.warn('tokens travel in the clear. Give it --tls, or put it behind a proxy that has TLS');
  }

  async onModuleDestroy(): Promise<void> {
    await this.web?.close();
  }

  private async admit(route: Route, request: FastifyRequest): Promise<void> {
    const token = tokenOf(request);
    const caller = token === '' ? null : await this.authenticator.callerOf(token);
    if (!caller) {
      const why =
        token === ''
          ? 'Send a token, as "Authorization: Bearer TOKEN". "billet token" prints yours.'
          : 'That token is not valid.';
      throw new HttpProblem(401, why, { 'www-authenticate': 'Bearer' });
    }
    if (!mayUse(caller, route)) await this.refuse(route, request, caller);
    this.callers.set(request, caller);
  }

  /** The refusal of a command goes into the audit log, which has to hear of it from here. */
  private async refuse({ action }: Route, request: FastifyRequest, sender: Identity): Promise<never> {
    const reason = `${describeIdentity(sender)} may not do that.`;
    const type =
      action.kind === 'command'
        ? action.type
        : action.kind === 'multi-step' && action.name === 'uploadImage'
          ? 'register-image'
          : null;
    const deployment = nameSchema.safeParse((request.params as Fields).deployment).data;
    if (type !== null)
      await this.bus
        .ask('auditRefusal', { id: idFor(undefined), type, deployment, sender, reason }, AUDIT_MS)
        .catch((error: unknown) =>
          this.log.warn({ actor: sender.name }, `cannot record a refusal: ${messageOf(error)}`),
        );
    throw new HttpProblem(403, reason);
  }

  private async handle(route: Route, request: FastifyRequest, reply: FastifyReply): Promise<unknown> {
    const caller = this.callers.get(request) ?? bug('a request got past the gate');
    const call = { caller, bus: this.bus.onBehalfOf(caller), request, ...readRequest(route, request) };
    const work = (left?: AbortSignal): Promise<Answer | null> => this.answer(route, call, reply, left);
    const answer = await (isCostly(route, call) ? this.costly.inTurn(call, work) : work());
    if (!answer) return reply.hijack();
    const { body, status = 200, headers = {} } = route.order ? pageOf(answer, route.order, call) : answer;
    const [type, text] =
      body instanceof YamlBody ? ['application/yaml', body.text] : ['application/json', JSON.stringify(body)];
    return reply.status(status).headers(headers).type(type).send(text);
  }

  private async answer(route: Route, call: Call, reply: FastifyReply, left?: AbortSignal): Promise<Answer | null> {
    const { action } = route;
    const { bus, input, request, caller } = call;
    if (action.kind === 'command') return this.tasks.start(action.type, input, call);
    if (action.kind === 'plan') return { body: await this.tasks.plan(bus, action.type, input, left) };
    if (action.kind === 'query') {
      const timeoutMs = isCostly(route, call) || /restore/i.test(action.name) ? SLOW_MS : undefined;
      return { body: await bus.ask(action.name, { ...input, actor: caller.name } as never, timeoutMs, left) };
    }
    if (action.name !== 'eventStream') return this.multiStepRoutes[action.name](call);
    const { deployment, from, brief } = input as { deployment: string | null; from?: string; brief: boolean };
    const allowed = async (): Promise<boolean> => (await this.authenticator.callerOf(tokenOf(request))) !== null;
    const wanted = { deployment, brief, from: request.headers['last-event-id']?.toString() ?? from };
    await this.streams.serve(bus, wanted, allowed, () => reply.hijack().raw);
    return null;
  }
}
