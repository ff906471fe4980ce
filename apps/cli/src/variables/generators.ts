import 'reflect-metadata';
import { createPrivateKey, generateKeyPair, type KeyObject, randomBytes, randomInt, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { promisify } from 'node:util';
import type { DeclaredVariable } from '@billet/manifest';
import * as x509 from '@peculiar/x509';
import sshpk from 'sshpk';

/* Makes the value of each type of variable, with the fields and the formats that BOSH gives it. */

export type Value = string | Record<string, string>;
export interface Authority {
  readonly certificate: string;
  readonly private_key: string;
}
type Options = DeclaredVariable['options'];

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';
const DAY_MS = 86_400_000;
const USES = { client_auth: x509.ExtendedKeyUsage.clientAuth, server_auth: x509.ExtendedKeyUsage.serverAuth };

const password = (length = 20): string => Array.from({ length }, () => ALPHABET[randomInt(ALPHABET.length)]).join('');
const pemOf = (key: KeyObject, type: 'pkcs1' | 'spki'): string => key.export({ type, format: 'pem' }).toString();

const newKeyPair = (options: Options): Promise<{ publicKey: KeyObject; privateKey: KeyObject }> =>
  promisify(generateKeyPair)('rsa', { modulusLength: Number(options?.key_length ?? 2048) });

function signingKeyOf(key: KeyObject): Promise<webcrypto.CryptoKey> {
  const curves: Partial<Record<string, string>> = { prime256v1: 'P-256', secp384r1: 'P-384', secp521r1: 'P-521' };
  const namedCurve = curves[key.asymmetricKeyDetails?.namedCurve ?? ''];
  const algorithm = namedCurve ? { name: 'ECDSA', namedCurve } : { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };
  return webcrypto.subtle.importKey('pkcs8', key.export({ type: 'pkcs8', format: 'der' }), algorithm, false, ['sign']);
}

async function certificate(name: string, options: Options, authority: Authority | undefined): Promise<Value> {
  const {
    is_ca: isCa = false,
    alternative_names: names = [],
    extended_key_usage: uses = [],
    duration = 365,
  } = options ?? {};
  const { publicKey, privateKey } = await newKeyPair(options);
  const spki = new x509.PublicKey(publicKey.export({ type: 'spki', format: 'der' }));
  // Each value is given with its type, so that none is read as hexadecimal or as more than one name.
  const subject = new x509.Name([
    ...(options?.organization === undefined ? [] : [{ O: [{ utf8String: options.organization }] }]),
    { CN: [{ utf8String: options?.common_name ?? names[0] ?? name }] },
  ]);
  const signer = authority && new x509.X509Certificate(authority.certificate);
  const signersKeyId = signer?.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  const { keyCertSign, cRLSign, digitalSignature, keyEncipherment } = x509.KeyUsageFlags;
  const usages = uses.length === 0 && !isCa ? [USES.server_auth] : uses.map((use) => USES[use]);
  const signingKey = await signingKeyOf(authority ? createPrivateKey(authority.private_key) : privateKey);
  const made = await x509.X509CertificateGenerator.create({
    serialNumber: `01${randomBytes(15).toString('hex')}`,
    subject,
    issuer: signer?.subjectName ?? subject,
    // A guest's clock may be a little behind.
    notBefore: new Date(Date.now() - 3_600_000),
    notAfter: new Date(Date.now() + duration * DAY_MS),
    publicKey: spki,
    signingKey,
    signingAlgorithm: { name: signingKey.algorithm.name, hash: 'SHA-256' },
    extensions: [
      new x509.BasicConstraintsExtension(isCa, undefined, true),
      // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- the enum is a set of bits
      new x509.KeyUsagesExtension(isCa ? keyCertSign | cRLSign : digitalSignature | keyEncipherment, true),
      await x509.SubjectKeyIdentifierExtension.create(spki),
      ...(signersKeyId === undefined ? [] : [new x509.AuthorityKeyIdentifierExtension(signersKeyId)]),
      ...(usages.length > 0 ? [new x509.ExtendedKeyUsageExtension(usages)] : []),
      ...(names.length > 0
        ? [
            new x509.SubjectAlternativeNameExtension(
              names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
            ),
          ]
        : []),
    ],
  });
  const pem = `${made.toString('pem')}\n`;
  return { ca: authority?.certificate ?? pem, certificate: pem, private_key: pemOf(privateKey, 'pkcs1') };
}

/** `authority` signs a certificate that names one. */
export async function generate({ name, type, options }: DeclaredVariable, authority?: Authority): Promise<Value> {
  if (type === 'password') return password(options?.length);
  if (type === 'user') return { username: options?.username ?? password(), password: password(options?.length) };
  if (type === 'certificate') return certificate(name, options, authority);
  const { publicKey, privateKey } = await newKeyPair(options);
  const pair = { private_key: pemOf(privateKey, 'pkcs1'), public_key: pemOf(publicKey, 'spki') };
  if (type === 'rsa') return pair;
  const key = sshpk.parseKey(pair.public_key, 'pem');
  key.comment = '';
  return {
    ...pair,
    public_key: `${key.toString('ssh').trim()}\n`,
    public_key_fingerprint: key.fingerprint('md5').toString('hex'),
  };
}
