import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Bus } from '@billet/bus';
import { done } from '../cases/case';
import { manifest } from '../support/fixtures';
import { LocalCluster } from '../support/local-cluster';
import { slow } from '../support/slow';

/* Each test goes on from the last. */

const SECRET = 'hunter2-5c1d';
const secretive = (suffix: string) =>
  manifest({ user_data: `#!/bin/sh\necho ${SECRET}-${suffix}\n${'# padding\n'.repeat(2000)}` });

let cluster: LocalCluster;
const at = (name: string) => join(cluster.folder, name);

const filesWithSecret = () =>
  readdirSync(cluster.home, { recursive: true, encoding: 'utf8' }).filter((name) => {
    const path = join(cluster.home, name);
    return statSync(path, { throwIfNoEntry: false })?.isFile() && readFileSync(path).includes(SECRET);
  });

const backupHasSecret = (name: string) =>
  gunzipSync(readFileSync(at(name)))
    .toString()
    .trim()
    .split('\n')
    .some((line) => Buffer.from(JSON.parse(line).data ?? '', 'base64').includes(SECRET));

beforeAll(async () => {
  cluster = await LocalCluster.simulating();
  await done(cluster.deploy(secretive('before')));
});

afterAll(() => cluster.close());

it('is refused while an older service runs, and makes no key then', async () => {
  const old = await Bus.connect(cluster.address, 'test', 'client');
  const status = {
    service: 'conductor',
    replica: 'old',
    machine: 'db1',
    version: '0.2.0',
    now: 0,
    hosts: [],
    findings: [],
  };
  old.connection.subscribe('billet.status', {
    callback: (_, message) => void message.respond(JSON.stringify({ result: status })),
  });
  await old.connection.flush();
  expect(await cluster.run('encrypt-store', '--key', 'first.key')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching('An older Billet runs as conductor on db1'),
  });
  expect(existsSync(at('first.key'))).toBe(false);
  await old.close();
});

it('encrypts what is stored and what follows, in the store and in backups, and leaves no clear copy', async () => {
  expect(await cluster.json('backup', 'clear.billet')).toMatchObject({ keys: [], clear: true });
  expect([filesWithSecret().join(), backupHasSecret('clear.billet')]).toEqual([
    expect.stringMatching('events.db'),
    true,
  ]);

  const { key } = await cluster.json('encrypt-store', '--key', 'first.key');
  await done(cluster.deploy(secretive('after')));
  expect(await cluster.ok('backup', 'first.billet')).toMatch(`It needs key ${key}`);
  expect([filesWithSecret(), backupHasSecret('first.billet'), statSync(at('first.key')).mode & 0o077]).toEqual([
    [],
    false,
    0,
  ]);
  expect(await cluster.ok('manifest', '--revision', '1')).toMatch(`${SECRET}-before`);
});

slow('rotates to a new file, which keeps the retired key for old backups, and says when a key is missing', async () => {
  const { key, rotated } = await cluster.json('encrypt-store', '--key', 'second.key');
  renameSync(at('first.key'), at('lost.key'));
  expect([rotated, await cluster.json('backup', 'second.billet')]).toMatchObject([4, { keys: [key], clear: false }]);
  await cluster.ok('down');

  renameSync(at('second.key'), at('moved.key'));
  const refusal = (words: string) => ({ status: 1, stderr: expect.stringMatching(words) });
  expect(await cluster.run('up', '--detach')).toMatchObject(
    refusal(`The store is encrypted under key ${key}, and .*second.key is missing`),
  );
  expect(await cluster.run('-n', 'restore', 'second.billet', '--store-key', 'lost.key')).toMatchObject(
    refusal(`second.billet is encrypted under key ${key}`),
  );
  await cluster.ok('-n', 'restore', 'first.billet', '--store-key', 'moved.key');
  await cluster.up();
  expect(await cluster.ok('manifest')).toMatch(`${SECRET}-after`);
});

slow('restores a backup from before the encryption, and refuses a file that is no key', async () => {
  await cluster.ok('down');
  expect((await cluster.run('-n', 'restore', 'clear.billet')).stderr).toMatch('this backup is not encrypted');
  await cluster.up();
  await cluster.ok('-n', 'confirm-restore');
  expect(await cluster.ok('manifest')).toMatch(`${SECRET}-before`);
  writeFileSync(at('notes.txt'), '# mine\nnot a key\n');
  expect(await cluster.run('encrypt-store', '--key', 'notes.txt')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching('notes.txt:2: a key of the store is'),
  });
  expect(readFileSync(at('notes.txt'), 'utf8')).toBe('# mine\nnot a key\n');
});
