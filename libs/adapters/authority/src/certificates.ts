import { execFile } from 'node:child_process';
import { isIPv4 } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Refused } from '@billet/contracts';
import { writeSecret } from './files';

const DAYS = { authority: 7300, server: 1825 };

/** Creates a key and its certificate, both in PEM. */
async function request(
  folder: string,
  days: number,
  subject: string,
  more: readonly string[],
): Promise<{ key: string; certificate: string }> {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-noenc', '-keyout', '-'];
  // With no configuration file, a machine's own defaults add no extensions.
  const args = ['req', '-x509', '-config', '/dev/null', ...key, '-days', String(days), '-subj', subject, ...more];
  const { stdout } = await promisify(execFile)('openssl', args, { cwd: folder }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    throw new Refused('openssl is not installed. On Debian, run: sudo apt-get install openssl');
  });
  const split = stdout.indexOf('-----BEGIN CERTIFICATE');
  return { key: stdout.slice(0, split), certificate: stdout.slice(split) };
}

const extensions = (...lines: string[]): string[] => lines.flatMap((line) => ['-addext', line]);

/** Creates the fleet's certificate authority, and returns its certificate. The private key stays in the folder. */
export async function createAuthority(folder: string): Promise<string> {
  const uses = extensions('basicConstraints=critical,CA:TRUE,pathlen:0', 'keyUsage=critical,keyCertSign,cRLSign');
  const { key, certificate } = await request('.', DAYS.authority, '/O=Billet/CN=Billet authority', uses);
  await writeSecret(join(folder, 'ca-key.pem'), key + certificate);
  return certificate;
}

/**
 * Issues a server's key and certificate. It allows client use too, because servers connect to each other. It names
 * loopback, where the store is first set up, and "localhost", which the NATS client checks for when it connects to an
 * IP address.
 */
export async function certifyServer(folder: string, server: string): Promise<string> {
  const uses = extensions(
    'basicConstraints=critical,CA:FALSE',
    'extendedKeyUsage=serverAuth,clientAuth',
    `subjectAltName=${isIPv4(server) ? 'IP' : 'DNS'}:${server},IP:127.0.0.1,DNS:localhost`,
  );
  const signer = ['-CA', 'ca-key.pem', '-CAkey', 'ca-key.pem'];
  const { key, certificate } = await request(folder, DAYS.server, '/O=Billet servers/CN=Billet server', [
    ...signer,
    ...uses,
  ]);
  return key + certificate;
}
