import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { homeFolder } from '@billet/client';
import { bug, canonical, counted, Refused, type TaskView } from '@billet/contracts';
import { runTask } from '../following';
import { UsageError } from '../options';
import { packageFile } from '../package-file';
import type { Session } from '../session';
import { sourcesOf } from '../sources';
import { answerFrom, Traffic } from '../traffic';
import { describeHosts, startCluster } from './cluster';
import { updateCloudConfig, uploadImage } from './setup';

const CLOUD_CONFIG = packageFile('examples/demo/cloud-config.yml');
const MANIFEST = packageFile('examples/demo/hello.yml');
const LEDGER = packageFile('examples/demo/ledger.yml');
const BROKEN = packageFile('examples/demo/broken.yml');

async function buildGuest(): Promise<string> {
  const build = spawn('bash', [packageFile('infra/guest/build.sh')], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [path, [status]] = await Promise.all([text(build.stdout), once(build, 'exit') as Promise<[number | null]>]);
  if (status !== 0)
    throw new Refused('The tiny guest could not be built. It needs Debian, with its package lists in reach.');
  return path.trim();
}

/** The demo sets a cloud config and deploys, so it stays out of a cluster that is used for anything else. */
async function requireOwnCluster(session: Session, simulated: boolean): Promise<void> {
  const { loadDocument, readCloudConfig } = await import('@billet/manifest');
  const { cloudConfig } = await session.ask('catalog', {});
  const ours = readCloudConfig(loadDocument(await sourcesOf(CLOUD_CONFIG, {}))).config;
  if (
    !simulated &&
    (cloudConfig === null || canonical({ ...cloudConfig, migration: ours.migration }) === canonical(ours))
  )
    return;
  throw new Refused(
    `The cluster in ${homeFolder()} is in use for something else. Set BILLET_HOME to a new folder for the demo.`,
  );
}

function whatNext(): string {
  const near = (path: string): string => (relative('.', path).startsWith('..') ? path : relative('.', path));
  const billet = near(packageFile('package.json')) === 'package.json' ? 'npx billet' : 'billet';
  const steps: [string, string][] = [
    ['instances', 'where each one runs, and its port'],
    ['-d hello history', 'what just happened, by revision'],
    ['-d hello rollback', 'back to the first version'],
    ['-d hello logs web/0', "a guest's console"],
    ['-d hello scale web 4', 'one more, in the emptier zone'],
    ['-d ledger migrate db/0', 'move the database again'],
    ['rebalance', 'even the hosts out after the drain'],
    [`deploy ${near(MANIFEST)} -v greeting=Hi`, 'a rolling update'],
    ['instances --at "1m ago"', 'how it was'],
    ['down', 'stop the cluster and its guests'],
  ];
  const width = Math.max(...steps.map(([step]) => step.length));
  return steps.map(([step, what]) => `  ${billet} ${step.padEnd(width)}  # ${what}`).join('\n');
}

async function deploy(session: Session, greeting: string, ...opsFile: string[]): Promise<TaskView> {
  const manifest = await sourcesOf(MANIFEST, { var: [`greeting=${greeting}`], opsFile });
  return runTask(session, { type: 'deploy', deployment: 'hello', manifest });
}

async function rollGoodAndBad(session: Session, url: string): Promise<boolean> {
  const { out } = session;
  out.say(`\n2. A good version, under steady load on ${url} that includes slow requests`, 'bold');
  if ((await deploy(session, 'Good day')).state !== 'done') return false;
  out.say(`HAProxy now answers: ${await answerFrom(url)}`);
  out.say('\n3. A bad version, which is meant to fail', 'bold');
  const { sequel } = await deploy(session, 'Goodbye', BROKEN);
  out.say(`HAProxy still answers: ${await answerFrom(url)}`);
  return sequel?.step === 'rolled-back';
}

/** Drains the host of a lone database while clients write to it. Returns whether they noticed nothing. */
async function drainDatabase(session: Session, url: string): Promise<boolean> {
  const { out } = session;
  out.say('\n4. A database with one instance, whose host is drained while clients write to it', 'bold');
  const manifest = await sourcesOf(LEDGER, {});
  if ((await runTask(session, { type: 'deploy', deployment: 'ledger', manifest })).state !== 'done') return false;
  const [db] = await session.ask('instances', { deployment: 'ledger' });
  const hosts = [db?.host ?? bug('the database has no host')];
  const write = (): string => `${url}cgi-bin/write?${randomUUID()}`;
  const traffic = new Traffic([write, write]);
  session.aside = () => traffic.summary;
  await traffic.goOn(20);
  const { state } = await runTask(session, { type: 'drain', hosts }).finally(() =>
    traffic.goOn(20).then(() => traffic.stop()),
  );
  session.aside = null;
  await runTask(session, { type: 'uncordon', hosts });
  const written = new Set((await answerFrom(`${url}cgi-bin/read`)).split('\n'));
  const lost = traffic.answers.filter((one) => !written.has(one)).length;
  const events = await session.ask('deploymentEvents', { deployment: 'ledger' });
  const pauseMs = events.findLast(({ type }) => type === 'MigrationMoved')?.data.pauseMs;
  const unnoticed = state === 'done' && lost + traffic.failures.length === 0;
  const pause = typeof pauseMs === 'number' ? `The database was paused for ${pauseMs} ms` : 'The database did not move';
  out.say(`\n${pause}: ${traffic.summary}, ${counted(lost, 'write')} lost.`, unnoticed ? 'green' : 'red');
  return unnoticed;
}

export async function demo(session: Session): Promise<void> {
  const { out } = session;
  if (out.json || !session.globals.wait || process.env.BILLET_NATS_URL) {
    throw new UsageError(
      'The demo runs on a local cluster, for a person to watch: without --json, --no-wait or BILLET_NATS_URL.',
    );
  }
  const image = await buildGuest();
  const { cluster, simulated } = await startCluster(session, { detach: true, balance: ['hello', 'ledger'] });
  await requireOwnCluster(session, simulated);
  const { hello: url, ledger: ledgerUrl } = cluster.backends;
  if (url === undefined || ledgerUrl === undefined)
    throw new Refused(
      'The cluster runs without the demo\'s HAProxy backends. Run "billet down", and then the demo again.',
    );
  out.say(`Billet is up in ${homeFolder()}: ${await describeHosts(session)}.\n`, 'green');

  await updateCloudConfig(session, CLOUD_CONFIG, {});
  const { images } = await session.ask('catalog', {});
  if (!images.some(({ os }) => os === 'tiny')) await uploadImage(session, image, { os: 'tiny', version: '1' });
  out.say('\n1. Three guests, behind HAProxy', 'bold');
  if ((await deploy(session, 'Hello')).state !== 'done') return;
  out.say('\nEach guest answers for itself:', 'bold');
  for (const { forwards } of await session.ask('instances', { deployment: 'hello' })) {
    for (const url of forwards.map(({ address, port }) => `http://${address}:${port}/`))
      out.say(`  ${url}  ${await answerFrom(url)}`);
  }

  const traffic = new Traffic([url, url, `${url}cgi-bin/slow`, `${url}cgi-bin/slow`]);
  session.aside = () => traffic.summary;
  const asExpected = await rollGoodAndBad(session, url).finally(() => traffic.stop());
  const whole = traffic.failures.length === 0;
  out.say(`\nIn all: ${traffic.summary}. HAProxy tried none of them twice.`, whole ? 'green' : 'red');
  session.aside = null;
  const unnoticed = await drainDatabase(session, ledgerUrl);
  process.exitCode = asExpected && whole && unnoticed ? 0 : 1;
  if (cluster.api !== null)
    out.say(`\nThe dashboard is at ${cluster.api}. "billet token" prints the token to sign in with.`);
  out.say(`\nThe cluster is still running, at ${url}. Try:\n${whatNext()}`);
}
