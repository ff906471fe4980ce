// Prints which servers lead the store and the commands' stream. It runs in a namespace that can reach them.
import { Buffer } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect, nkeyAuthenticator } from '@nats-io/transport-node';
import { MongoClient } from 'mongodb';

const { url, seed, ca, store } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const nats = await connect({
  servers: url.split(','),
  authenticator: nkeyAuthenticator(Buffer.from(seed)),
  tls: { ca },
});
const { cluster, config } = await (await jetstreamManager(nats)).streams.info('BILLET_COMMANDS');
const mongo = await MongoClient.connect(store, { tls: true, ca });
const { primary } = await mongo.db().command({ hello: 1 });
const whole = config.num_replicas === 3 && cluster.replicas.every(({ current }) => current);
console.log(JSON.stringify({ bus: cluster.leader.replaceAll('-', '.'), store: primary.split(':')[0], whole }));
process.exit();
