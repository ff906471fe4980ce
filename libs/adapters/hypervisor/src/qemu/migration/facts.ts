import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { MigrationFacts } from '@billet/contracts';
import { z } from 'zod';
import type { Accelerator } from '../host/accelerator';
import { CHILD_ENV, QEMU } from '../host/programs';

const QUESTIONS = {
  machines: { execute: 'query-machines' },
  models: { execute: 'query-cpu-definitions' },
  own: { execute: 'query-cpu-model-expansion', arguments: { type: 'static', model: { name: 'max' } } },
};

const answersSchema = z.object({
  machines: z.array(z.object({ name: z.string() })),
  models: z.array(z.object({ name: z.string(), 'unavailable-features': z.array(z.string()).default([]) })),
  own: z.object({ model: z.object({ props: z.record(z.string(), z.unknown()) }) }),
});

const replySchema = z.object({ id: z.string().default(''), return: z.unknown().optional() });

/** Asks a QEMU with no guest which machine types and CPU models it can run on this host. */
export async function migrationFactsOf(accelerator: Accelerator): Promise<MigrationFacts> {
  const args = [
    '-accel',
    accelerator,
    '-machine',
    'none',
    '-nodefaults',
    '-no-user-config',
    '-display',
    'none',
    '-qmp',
    'stdio',
  ];
  const asking = promisify(execFile)(QEMU, args, { env: CHILD_ENV, timeout: 60_000 });
  const commands = [
    { execute: 'qmp_capabilities' },
    ...Object.entries(QUESTIONS).map(([id, one]) => ({ ...one, id })),
    { execute: 'quit' },
  ];
  asking.child.stdin?.on('error', () => undefined).write(commands.map((one) => JSON.stringify(one)).join('\n'));
  const replies = (await asking).stdout
    .trim()
    .split('\n')
    .map((line) => replySchema.parse(JSON.parse(line)));
  const { machines, models, own } = answersSchema.parse(Object.fromEntries(replies.map((one) => [one.id, one.return])));
  const words = (names: string[]): string => names.sort().join(' ');
  return {
    machines: words(machines.map(({ name }) => name).filter((name) => name.startsWith('pc-i440fx-'))),
    cpuModels: words(models.filter((one) => one['unavailable-features'].length === 0).map(({ name }) => name)),
    cpuFeatures: words(Object.keys(own.model.props).filter((name) => own.model.props[name] === true)),
  };
}
