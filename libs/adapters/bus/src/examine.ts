import { counted, type Finding, LEASE_BUCKET, LIMITS, messageOf, STREAMS } from '@billet/contracts';
import { jetstreamManager, type StreamInfo } from '@nats-io/jetstream';
import type { NatsConnection } from '@nats-io/transport-node';
import { QUICKLY } from './streams';

const bus = (level: Finding['level'], text: string): Finding => ({ check: 'bus', level, text });

/** Whether this connection is fit for use. */
export async function examineConnection(connection: NatsConnection): Promise<Finding[]> {
  const { version = '', max_payload: payload = 0, tls_required: tls = false } = connection.info ?? {};
  const server = connection.getServer();
  const findings = [bus('ok', `NATS ${version}${tls ? ', over TLS' : ''}`)];
  if (!tls && !/^(127\.|localhost)/.test(server)) findings.push(bus('warn', `${server} is reached without TLS`));
  if (payload < LIMITS.messageBytes)
    findings.push(bus('warn', `max_payload is ${payload} bytes, too little for a large manifest. Set it to 8MB`));
  return connection.rtt().then(
    () => findings,
    () => [bus('fail', 'the bus is out of reach')],
  );
}

function copiesOf({ config: { name, num_replicas: wanted }, cluster }: StreamInfo): Finding {
  const behind = (cluster?.replicas ?? []).filter(({ offline }) => offline).map((one) => one.name);
  if (behind.length > 0) return bus('warn', `JetStream has lost its copy on ${behind.join(' and ')}`);
  if (wanted === 1 && cluster?.name) return bus('warn', `${name} has one copy. Raise its replicas to 3`);
  return bus('ok', wanted === 1 ? 'JetStream keeps one copy' : `JetStream keeps ${wanted} copies`);
}

export async function examineStreams(connection: NatsConnection): Promise<Finding[]> {
  try {
    const { streams } = await jetstreamManager(connection, QUICKLY);
    const names = [STREAMS.parked.name, STREAMS.commands.name, STREAMS.events.name, `KV_${LEASE_BUCKET}`];
    const infos = await Promise.all(names.map((name) => streams.info(name)));
    const parked = infos[0]?.state.messages ?? 0;
    const text = parked > 0 ? `${counted(parked, 'command')} parked. See "billet parked"` : 'no command is parked';
    return [...infos.map(copiesOf), { check: 'parked', level: parked > 0 ? 'warn' : 'ok', text }];
  } catch (error) {
    return [bus('fail', `JetStream does not work: ${messageOf(error)}`)];
  }
}
