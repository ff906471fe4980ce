// Deploys with the package's client: node deploy.mjs DEPLOYMENT MANIFEST.yml
import { readFileSync } from 'node:fs';
import { connect } from 'billet';

const [deployment, name] = process.argv.slice(2);
const billet = await connect();
try {
  const manifest = { file: { name, text: readFileSync(name, 'utf8') } };
  const task = await billet.follow(await billet.submit({ type: 'deploy', deployment, manifest }));
  const instances = await billet.ask('instances', { deployment });
  console.log(task.error ?? `${task.state}, with ${instances.length} instances`);
  process.exitCode = task.state === 'done' ? 0 : 1;
} finally {
  await billet.close();
}
