import { createPrivateKey, createPublicKey, sign } from 'node:crypto';
import { Codec } from '@nats-io/nkeys/lib/codec.js';

/** What goes before the 32 bytes of an Ed25519 key in PKCS #8, by RFC 8410. */
const PKCS8_HEAD = Buffer.from('302e020100300506032b657004220420', 'hex');

/**
 * Answers a server's challenge with an NKey. The client library would sign in JavaScript, which takes a tenth of a second
 * of every command, and holds up a service at each reconnection.
 */
export function answerChallenge(seed: string, nonce = ''): { nkey: string; sig: string } {
  const { prefix, buf } = Codec.decodeSeed(Buffer.from(seed));
  const key = createPrivateKey({ key: Buffer.concat([PKCS8_HEAD, buf]), format: 'der', type: 'pkcs8' });
  const { x = '' } = createPublicKey(key).export({ format: 'jwk' });
  return {
    nkey: Buffer.from(Codec.encode(prefix, Buffer.from(x, 'base64url'))).toString(),
    sig: nonce && sign(null, Buffer.from(nonce), key).toString('base64'),
  };
}
