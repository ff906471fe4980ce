import { done } from '../cases/case';
import { Traffic } from '../../apps/cli/src/traffic';
import { LocalCluster } from './local-cluster';
import { serving, TINY_CLOUD, tinyGroup, tinyGuest } from './tiny-guest';

/** Real guests behind a real HAProxy that tries nothing twice. */
export class ServedCluster extends LocalCluster {
  static async start(config: object = TINY_CLOUD) {
    const cluster = new ServedCluster();
    await cluster.up('--balance', 'shop');
    await done(cluster.configure(config));
    await cluster.ok('upload-image', tinyGuest(), '--os', 'app', '--version', '1');
    return cluster;
  }

  /** Does the step under steady load: quick requests, and slow ones. */
  async underLoad(step: () => Promise<unknown>) {
    const url = this.backends.shop!;
    const traffic = new Traffic([url, ...[1, 2, 3].map((seconds) => `${url}cgi-bin/slow?${seconds}`)]);
    await step().finally(() => traffic.stop());
    return traffic;
  }
}

/** Answers with its version. */
export const servedGroup = (version: string, more: object = {}) =>
  tinyGroup({
    user_data: serving(
      [
        `echo ${version} >/www/index.html`,
        'mkdir /www/cgi-bin',
        `printf '#!/bin/sh\\nsleep $QUERY_STRING\\necho\\necho slow ${version}\\n' >/www/cgi-bin/slow`,
        `printf '#!/bin/sh\\nkillall -q yes\\n[ $QUERY_STRING = off ] || setsid yes >/dev/null 2>&1 &\\necho\\necho done\\n' >/www/cgi-bin/burn`,
        'chmod +x /www/cgi-bin/*',
      ].join('\n'),
    ),
    load_balancer: { name: 'shop', port: 8080 },
    ...more,
  });
