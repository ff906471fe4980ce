import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type Listen, messageOf, Refused } from '@billet/contracts';
import { AggregatorRegistry, collectDefaultMetrics, Registry } from 'prom-client';
import type { Metrics } from './metrics';

/**
 * Serves /livez, /readyz and /metrics. `whyNotReady` gives the reasons why the service is not ready. Services
 * that share a process share the port, and their counters are added up.
 */
export async function serveProbes(
  at: Listen,
  services: readonly Metrics[],
  whyNotReady: () => Promise<string[]>,
): Promise<Server> {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const scrape = async (): Promise<string> => {
    const all = await Promise.all(services.map((one) => one.registry.getMetricsAsJSON()));
    return `${await AggregatorRegistry.aggregate(all).metrics()}\n${await registry.metrics()}`;
  };
  const answer = async (path: string | undefined): Promise<[status: number, text: string]> => {
    if (path === '/metrics') return [200, await scrape()];
    if (path === '/livez') return [200, 'ok\n'];
    if (path !== '/readyz') return [404, 'There are /livez, /readyz and /metrics.\n'];
    const reasons = await whyNotReady();
    return reasons.length === 0 ? [200, 'ok\n'] : [503, `${reasons.join('\n')}\n`];
  };
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0])
      .catch((error: unknown): [number, string] => [500, `${messageOf(error)}\n`])
      .then(([status, text]) => response.writeHead(status, { 'content-type': registry.contentType }).end(text));
  });
  await once(server.listen(at), 'listening').catch((error: unknown) => {
    throw new Refused(`Cannot listen on ${at.host}:${at.port}: ${messageOf(error)}.`);
  });
  return server;
}
