import { nkeyAuthenticator, nkeys } from '@nats-io/transport-node';
import { answerChallenge } from './nkey';

it.each(['zYb1Xk_q-0Tn3aE', '', undefined])('answers the challenge %j as the client library does', (nonce) => {
  const seed = nkeys.createUser().getSeed();
  expect(answerChallenge(Buffer.from(seed).toString(), nonce)).toEqual(nkeyAuthenticator(seed)(nonce));
});
