import { execFileSync } from 'node:child_process';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { cloudConfig, group } from './fixtures';

export const tinyGuest = () => execFileSync('bash', ['infra/guest/build.sh'], { encoding: 'utf8' }).trim();

export const TINY_CLOUD = cloudConfig({
  // However long a restart takes on a busy machine, the host is not given up on.
  health: { host_timeout: '10m' },
  vm_types: Object.entries({ small: 128, medium: 160 }).map(([name, ram]) => ({
    name,
    cloud_properties: { cpu: 1, ram, disk: 200 },
  })),
});

/** Serves the seed, and whatever the script puts in /www. */
export const serving = (script = '') =>
  [
    '#!/bin/sh',
    'mkdir /www',
    'cp /seed/meta-data /seed/jobs.json /www',
    'hostname >/www/index.html',
    script,
    'httpd -p 8080 -h /www',
  ].join('\n');

/** User data that puts a shell under /cgi-bin/run, by which a test acts as the guest. */
export const SHELL = `mkdir -p /www/cgi-bin; printf '#!/bin/sh\\necho\\nhead -c $CONTENT_LENGTH | sh 2>&1\\n' >/www/cgi-bin/run; chmod +x /www/cgi-bin/run`;

export const tinyGroup = (more: object = {}) =>
  group({ user_data: serving(), health_check: { http: { port: 8080 }, timeout: '20s' }, ...more });

export const fromGuest = ({ forwards }: { forwards: readonly { address: string; port: number }[] }, path = '/') =>
  new Promise<string>((resolve, reject) => {
    get(
      { host: forwards[0]!.address, port: forwards[0]!.port, path, agent: false, insecureHTTPParser: true },
      (response) => resolve(text(response)),
    ).on('error', reject);
  });
