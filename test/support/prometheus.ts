import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import type { Billet } from './billet';
import { freePort } from './servers';

export const ALERT_RULES = resolve('infra/prometheus/alerts.yml');

/** A real Prometheus with Billet's rules, which scrapes and evaluates every second. */
export async function startPrometheus(files: Billet, jobs: object[]) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = files.write({
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [ALERT_RULES],
    scrape_configs: jobs,
  });
  const flags = [`--config.file=${config}`, '--storage.tsdb.path=prometheus', `--web.listen-address=${address}`];
  const child = spawn('prometheus', flags, { cwd: files.folder, stdio: 'ignore' });
  await once(child, 'spawn');
  const ended = once(child, 'close');
  const get = async (path: string) => (await fetch(`http://${address}/api/v1/${path}`)).json();
  return {
    get,
    query: async (query: string): Promise<{ metric: Record<string, string>; value: [number, string] }[]> =>
      (await get(`query?${new URLSearchParams({ query })}`)).data.result,
    stop: () => (child.kill('SIGKILL'), ended),
  };
}
