import { firstFew, type Hardware, type MigrationFacts } from '@billet/contracts';
import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

/** The CPU models that pass the host's own processor through, so that the guest may use whatever that has. */
const PASSED_THROUGH = new Set(['host', 'max']);

const has = (words: string, word: string): boolean => ` ${words} `.includes(` ${word} `);

interface Fault {
  readonly cause: string;
  readonly remedy: string;
}

function cpuFault(name: string, target: MigrationFacts, source: MigrationFacts, { cpuModel }: Hardware): Fault | null {
  const [model = ''] = cpuModel.split(',');
  const remedy = 'give the hosts a cpu_model that all of them can run, and recreate the VM';
  if (!PASSED_THROUGH.has(model))
    return has(target.cpuModels, model) ? null : { cause: `${name} cannot run the CPU model ${model}`, remedy };
  if (source.cpuFeatures === target.cpuFeatures) return null;
  const lacking = source.cpuFeatures.split(' ').filter((one) => one !== '' && !has(target.cpuFeatures, one));
  return lacking.length === 0 ? null : { cause: `the CPU of ${name} lacks ${firstFew(lacking)}`, remedy };
}

function faultOf({ name, facts }: Host, { migration }: Demand): Fault | null {
  if (!migration) return null;
  const { source, hardware, to = name } = migration;
  const leftOut = (host: string): Fault => ({
    cause: `${host} takes no part in live migrations`,
    remedy: `upgrade the agent on ${host}, and give its file a migration section`,
  });
  if (to !== name) return { cause: `${name} is not ${to}, which was asked for`, remedy: `leave out --to ${to}` };
  if (!source.migration) return leftOut(source.name);
  if (!facts.migration) return leftOut(name);
  if (facts.accelerator !== source.accelerator)
    return {
      cause: `${name} runs guests with ${facts.accelerator}, and ${source.name} with ${source.accelerator}`,
      remedy: `add a host that has ${source.accelerator}`,
    };
  if (!has(facts.migration.machines, hardware.machine))
    return {
      cause: `the QEMU of ${name} lacks the machine type ${hardware.machine}`,
      remedy: `upgrade QEMU on ${name}`,
    };
  return cpuFault(name, facts.migration, source.migration, hardware);
}

export const liveMigration: Filter = {
  name: 'LiveMigration',
  fixed: false,
  admits: (host, demand) => faultOf(host, demand) === null,
  explain: (host, demand) => faultOf(host, demand)?.cause ?? '',
  remedy: (host, demand) => faultOf(host, demand)?.remedy ?? '',
};
