import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Billet } from '../support/billet';
import { eventually } from '../support/wait';
import { LAB_ADDRESS, LabMachine, PATIENCE_MS } from './lab-machine';

/* The Docker files and the tests' containers, under Debian's Docker in the lab. The base images are stand-ins. */

const lab = new LabMachine();
const billet = new Billet();
billet.prefix = lab.prefix;

const COMPOSE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'billet/compose/bin/docker-compose');
const output = (program: string, ...args: string[]) => execFileSync(program, args, { encoding: 'utf8' }).trim();

beforeAll(async () => {
  const folder = output('bash', 'test/lab/build-images.sh');
  await lab.powerOn();
  if ((await lab.run('ls')).includes('imported')) return;
  await lab.run(
    `echo 'DOCKER_OPTS=-H tcp://${LAB_ADDRESS}:2375 --tls=false' >/etc/default/docker; systemctl start docker`,
  );
  const common = "-c 'ENV PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin OPENSSL_CONF=/etc/ssl/openssl.cnf'";
  for (const [file, settings] of [
    ['node.tar', '- node:24-bookworm-slim'],
    ['nats.tar', `-c 'ENTRYPOINT ["/nats-server"]' - nats:2.10`],
    ['mongo.tar', `-c 'ENTRYPOINT ["mongod"]' - mongo:8`],
  ] as const)
    await lab.run(`docker import ${common} ${settings}`, readFileSync(join(folder, file)));
  await lab.run('touch imported');
}, 3 * PATIENCE_MS);

afterAll(async () => {
  await lab.close();
  billet.removeFolder();
});

it(
  "testcontainers: the store's contract test passes on MongoDB in a container",
  async () => {
    const env = { ...process.env, DOCKER_HOST: `tcp://${LAB_ADDRESS}:2375`, TESTCONTAINERS_RYUK_DISABLED: 'true' };
    const jest = ['npm', 'run', '-s', 'jest', '--', 'event-store.spec.ts'];
    const { status, stderr } = spawnSync('ip', [...lab.prefix.slice(1), ...jest], { env, encoding: 'utf8' });
    expect([status, stderr]).toEqual([0, expect.stringMatching(/Tests: +\d+ passed/)]);
    expect(await lab.run('docker events --since 0 --until 0s --filter event=start')).toMatch('image=mongo:8');
  },
  PATIENCE_MS,
);

it(
  'compose: brings up two conductors, and they get over a restart of the bus',
  async () => {
    // The Dockerfile's first stage needs the npm registry, so its package is made outside the lab.
    const packed = output('npm', 'pack', '--silent', '--pack-destination', billet.folder).split('\n').at(-1)!;
    const firstStage = 'FROM scratch AS build\nCOPY *.tgz /tmp/\n\n';
    const dockerfile = readFileSync('Dockerfile', 'utf8').replace(/^FROM .* AS build\n[^]*?\n\n/m, firstStage);
    await lab.copy(join(billet.folder, packed), `project/${packed}`);
    await lab.copy('docker-compose.yml', 'project/docker-compose.yml');
    // Each health check starts Node, and five of those every ten seconds take all of the emulated machine.
    const seldom = { healthcheck: { interval: '1h' } };
    const services = { conductor: seldom, scheduler: seldom, 'health-signal': seldom, api: seldom };
    await lab.run('cat >project/docker-compose.override.yml', JSON.stringify({ services }));
    await lab.copy(COMPOSE, '/usr/local/bin/docker-compose');
    await lab.run('cd project && cat >Dockerfile && DOCKER_BUILDKIT=1 docker build --quiet --tag billet .', dockerfile);
    const compose = (words: string) =>
      lab.run(`cd project && mkdir -p fleet && export BILLET_SERVER=lab BILLET_USER=0:0 && docker-compose ${words}`);
    for (const image of (await compose('config --images')).match(/^billet-.*/gm)!)
      await lab.run(`docker tag billet ${image}`);
    await compose('up --no-build --detach --scale conductor=2');

    const credentials = billet.write(await lab.run('cat project/fleet/operator.json'));
    const isWell = () => eventually(() => billet.ok('--credentials', credentials, 'doctor'), PATIENCE_MS);
    await eventually(async () => (await isWell()).includes('2 conductor'), PATIENCE_MS);
    await compose('restart bus');
    expect(await isWell()).toMatch(/ok +store +MongoDB/);
    await compose('down');
  },
  3 * PATIENCE_MS,
);
