import { Readable } from 'node:stream';
import {
  ansibleInventory,
  prometheusTargets,
  audit,
  type AuditFilter,
  BilletClient,
  REPLAY_MS,
  search,
  uploadImageStream,
} from '@billet/client';
import { NotFound, type Query, type Sources, type TaskView, VERSION } from '@billet/contracts';
import { cloudConfigFile, dataOf, loadDocument } from '@billet/manifest';
import { type FleetMap, mayUse, type MultiStep, PAGE, ROUTES, type Session } from '@billet/routes';
import { Inject, Injectable } from '@nestjs/common';
import { nextLink } from './paging';
import { HttpProblem } from './problems';
import { type Answer, type Call, wantsYaml, YamlBody } from './requests';
import { Tasks } from './tasks';

/** The scheduler reads the whole image back to verify it before it answers. */
const VERIFY_MS = 3_600_000;

type Handlers = Record<Exclude<MultiStep, 'eventStream'>, (call: Call) => Answer | Promise<Answer>>;

function eventQueryIn({ input }: Call): Query<'deploymentEvents'> {
  const query = input as Query<'deploymentEvents'>;
  if (query.instance !== undefined && query.deployment === null)
    throw new HttpProblem(400, 'instance: give its deployment too.');
  return query;
}

/** The routes that take more than one message on the bus, or none. Each input has been checked against its route. */
@Injectable()
export class MultiStepRoutes implements Handlers {
  constructor(@Inject(Tasks) private readonly taskRunner: Tasks) {}

  session({ caller }: Call): Answer {
    const may = ROUTES.filter((route) => mayUse(caller, route)).map(({ method, path }) => `${method} ${path}`);
    return { body: { ...caller, version: VERSION, may } satisfies Session };
  }

  async deployment({ bus, input }: Call): Promise<Answer> {
    const { deployment } = input as { deployment: string };
    const [body] = await bus.ask('deployments', { deployment });
    if (!body) throw new NotFound(`There is no deployment ${deployment}.`);
    return { body };
  }

  async fleet({ bus, input }: Call): Promise<Answer> {
    const { at } = input as { at: number | null };
    const [hosts, deployments, [first]] = await Promise.all([
      bus.ask('hosts', { at }),
      bus.ask('placements', { at }),
      bus.ask('fleetEvents', { after: 0, limit: 1 }),
    ]);
    const now = Date.now();
    return { body: { since: first ? Date.parse(first.time) : now, now, hosts, deployments } satisfies FleetMap };
  }

  async images({ bus }: Call): Promise<Answer> {
    return { body: (await bus.ask('catalog', {})).images };
  }

  async cloudConfig(call: Call): Promise<Answer> {
    const { cloudConfig } = await call.bus.ask('catalog', {});
    if (!wantsYaml(call)) return { body: cloudConfig };
    if (!cloudConfig) throw new NotFound('There is no cloud config yet.');
    return { body: new YamlBody(cloudConfigFile(cloudConfig)) };
  }

  async manifest(call: Call): Promise<Answer> {
    const { text } = await call.bus.ask('manifest', call.input as Query<'manifest'>);
    return {
      body: wantsYaml(call) ? new YamlBody(text) : dataOf(loadDocument({ file: { name: 'manifest', text } }).root),
    };
  }

  async uploadImage(call: Call): Promise<Answer> {
    const { sha256, ...image } = call.input as { sha256?: string };
    const { body } = call.request;
    if (!(body instanceof Readable)) throw new HttpProblem(415, 'Send the image as application/octet-stream.');
    const uploaded = await uploadImageStream(call.bus, body, sha256);
    return this.taskRunner.start('register-image', { ...image, ...uploaded }, call, VERIFY_MS);
  }

  interpolate({ input }: Call): Answer {
    return { body: dataOf(loadDocument(input.manifest as Sources).root) };
  }

  /** The list of tasks only grows, so its first page does not fetch them all. */
  async tasks({ bus, input, controls: { limit = PAGE.usual, cursor } }: Call): Promise<Answer> {
    const newest = (most: number): Promise<TaskView[]> =>
      BilletClient.over(bus).tasks(input.deployment as string | null, most);
    const some = cursor === undefined && limit < PAGE.largest ? await newest(limit + 1) : null;
    // The order of tasks that began at the same moment is known only once all of them are here.
    const enough = some && (some.length <= limit || some.at(-1)?.started_at !== some.at(-2)?.started_at);
    return enough ? { body: some, cutShort: some.length > limit } : { body: await newest(PAGE.largest) };
  }

  async task({ bus, input }: Call): Promise<Answer> {
    const { id, after, deployment } = input as { id: string; after: number; deployment: string | null };
    return { body: await BilletClient.over(bus).task(id, after, deployment) };
  }

  async events(call: Call): Promise<Answer> {
    const query = eventQueryIn(call);
    const body = await call.bus.ask(query.deployment === null ? 'fleetEvents' : 'deploymentEvents', query, REPLAY_MS);
    return { body, headers: body.length < query.limit ? {} : nextLink(call, 'after', String(body.at(-1)?.version)) };
  }

  async latestEvents(call: Call): Promise<Answer> {
    const { deployment, limit, ...filter } = eventQueryIn(call);
    return { body: await BilletClient.over(call.bus).events(deployment, limit, filter) };
  }

  async search({ bus, input }: Call): Promise<Answer> {
    return { body: await search(bus, input.text as string, input.at as number | null) };
  }

  async logs({ bus, input }: Call): Promise<Answer> {
    const { deployment, group, instance } = input as { deployment: string; group: string; instance: string };
    const found = (await bus.ask('instances', { deployment })).find(
      (one) => one.group === group && (String(one.index) === instance || one.name === `${group}/${instance}`),
    );
    if (!found) throw new NotFound(`${deployment} has no instance ${group}/${instance}.`);
    if (found.host === null || found.vm === null) throw new NotFound(`${found.name} has no VM now.`);
    return { body: await bus.ask('console', { host: found.host, vm: found.vm }, 10_000) };
  }

  async audit({ bus, input }: Call): Promise<Answer> {
    return { body: await audit(bus, input as unknown as AuditFilter) };
  }

  async inventory({ bus, input }: Call): Promise<Answer> {
    return { body: ansibleInventory(await bus.ask('instances', { deployment: input.deployment as string | null })) };
  }

  async prometheusTargets({ bus, input }: Call): Promise<Answer> {
    const { deployment, group, port } = input as { deployment: string | null; group?: string; port: number };
    const instances = await bus.ask('instances', { deployment });
    return {
      body: prometheusTargets(
        instances.filter((one) => one.group === (group ?? one.group)),
        port,
      ),
    };
  }

  async doctor({ bus }: Call): Promise<Answer> {
    return { body: await BilletClient.over(bus).diagnose() };
  }
}
