// Deploys with nothing but a NATS client: node deploy.mjs DEPLOYMENT MANIFEST.yml
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { clearInterval, setInterval } from 'node:timers';
import { connect } from '@nats-io/transport-node';

const [deployment, file] = process.argv.slice(2);
const { BILLET_NATS_URL: servers, BILLET_NATS_USER: user, BILLET_NATS_PASSWORD: pass } = process.env;
const nats = await connect({ servers, user, pass });

const id = randomUUID();
const command = {
  id,
  type: 'deploy',
  deployment,
  manifest: { file: { name: file, text: readFileSync(file, 'utf8') } },
};
const updates = nats.subscribe(`billet.task.${id}`);

// Sending again is safe, and is answered with the task's state, so a lost message costs only time.
const send = () =>
  nats.publish(`billet.command.deployment.${deployment.replaceAll('.', '~')}`, JSON.stringify(command));
const resending = setInterval(send, 5000);
send();

for await (const update of updates) {
  const task = update.json();
  console.log(task.error ?? task.state);
  process.exitCode = task.state === 'done' ? 0 : 1;
  if (task.state !== 'running') break;
}
clearInterval(resending);
await nats.close();
