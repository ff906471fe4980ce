import { readdirSync, readFileSync } from 'node:fs';
import { sha256 } from '@billet/contracts';
import { deploymentModel, healthModel } from '@billet/deployment';
import { FLEET_MODEL } from '@billet/fleet';

/*
 * A checkpoint outlives the build that wrote it, so a changed state under an old format would be read as if it were whole.
 * When this test fails, ask whether the change alters a state's fields, or what `evolve` makes of stored events. If it does,
 * raise the format in the model. Then put the new digest here.
 */

const filesIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => !/\.spec\.ts$|^model\.ts$/.test(name))
    .sort()
    .map((name) => `${folder}/${name}`);

const SHARED = ['events/tasks', 'events/events', 'specs/deployment-spec', 'specs/cloud-config'].map(
  (name) => `libs/model/contracts/src/${name}.ts`,
);
const codeOf = (file: string) => readFileSync(file, 'utf8').replace(/\/\*[^]*?\*\/|\/\/.*|^import [^;]*;|\s/gm, '');

it.each([
  [
    deploymentModel('shop').checkpoints,
    [...SHARED, ...filesIn('libs/core/deployment/src/state')],
    'deployment-2 1947a5b55344',
  ],
  [
    FLEET_MODEL.checkpoints,
    [...SHARED, 'libs/core/placement/src/host.ts', ...filesIn('libs/core/fleet/src/state')],
    'fleet-2 d767c042ddba',
  ],
  [healthModel('shop').checkpoints, ['libs/core/deployment/src/views/health-history.ts'], 'health-1.2 4629810088dc'],
])('the code behind the checkpoint format %s is as it was when that was last confirmed', (format, files, confirmed) => {
  expect(`${format} ${sha256(files.map(codeOf).join('')).slice(0, 12)}`).toBe(confirmed);
});
