import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { entry, type HostFacts, type Stamp, stampSchema } from '@billet/contracts';
import {
  type GuestModel,
  type HangingJob,
  type JournalEntry,
  journalEntrySchema,
  signalOf,
  SIMULATED_HARDWARE,
  SimulatedLinks,
  SimulatedMachine,
  switchedOff,
  type VmState,
} from '@billet/host';
import { z } from 'zod';
import type { Hypervisor, StampStore } from '../hypervisor';
import { NdjsonFile } from './ndjson-file';
import { SimulatedHypervisor } from './simulated-hypervisor';
import { SimulatedLoads } from './simulated-loads';

export interface SimulatedHostSpec {
  readonly facts: HostFacts;
  readonly failCreate: string | null;
  readonly hangsOn?: HangingJob | null;
}

export interface SimulatedRack {
  readonly hosts: readonly { readonly hypervisor: Hypervisor; readonly stamps: StampStore }[];
  close(): void;
}

const stampLineSchema = z.object({ host: z.string(), deployment: z.string(), stamp: stampSchema });

/** The journal is the simulated hosts' only memory: what it leaves running is still running after a restart. */
async function restore(
  journal: NdjsonFile<JournalEntry>,
  machines: ReadonlyMap<string, SimulatedMachine>,
  guestOf: (image: string) => GuestModel,
): Promise<void> {
  const vms = new Map<string, { last: JournalEntry; state: VmState }>();
  const disks = new Map<string | null, JournalEntry>();
  /** By VM, its last migration, of which the conductor may not have heard. */
  const moves = new Map<string, JournalEntry>();
  await journal.open((last) => {
    const { action, vm, deployment, disk } = last;
    if (action === 'delete-disk') return void disks.delete(disk);
    if (action === 'migrate') moves.set(vm, last);
    else if (action === 'stop') moves.delete(vm);
    const { state } = entry(vms, vm, () => ({ last, state: switchedOff(vm, deployment, 0) }));
    const set = (change: Partial<VmState>): unknown => vms.set(vm, { last, state: { ...state, ...change } });
    const signal = signalOf(guestOf(last.image), state.boots);
    if (action === 'start' || action === 'migrate') disks.set(disk, last);
    // A `fail` of a VM that runs is that of a migration's target.
    if (action === 'fail' && state.status === 'running') return;
    if (action === 'start')
      set({
        status: 'running',
        guest: 'booting',
        detail: null,
        signal: null,
        boots: state.boots + 1,
        hardware: SIMULATED_HARDWARE,
      });
    else if (action === 'migrate') set({});
    else if (action === 'ready') set({ guest: 'up', detail: null, signal });
    else if (action === 'unhealthy') set({ guest: 'down', detail: 'the simulated guest is unhealthy', signal });
    else set({ status: 'off' });
  });
  const subject = ({ time, action, from, migration, ...rest }: JournalEntry): Omit<JournalEntry, 'time' | 'action'> =>
    rest;
  for (const { last, state } of vms.values())
    if (state.status === 'running') machines.get(last.host)?.install(subject(last), state);
  for (const last of disks.values()) machines.get(last.host)?.installDisk(subject(last));
  for (const { migration: id = '', vm, deployment, from = '', host } of moves.values()) {
    machines.get(from)?.migrations.install({ id, vm, deployment }, { id, phase: 'handed-over' });
    machines.get(host)?.migrations.install({ id, vm, deployment }, { id, phase: 'ran', pauseMs: 0, forwards: [] });
  }
}

/** Simulated hosts that share one journal and one file of stamps, since there may be thousands of them. */
export async function openSimulatedRack(
  folder: string,
  specs: readonly SimulatedHostSpec[],
  guestOf: (image: string) => GuestModel,
): Promise<SimulatedRack> {
  await mkdir(folder, { recursive: true });
  const journal = new NdjsonFile(join(folder, 'journal.ndjson'), journalEntrySchema);
  const links = new SimulatedLinks();
  const built = specs.map(({ facts, failCreate, hangsOn }) => ({
    facts,
    machine: new SimulatedMachine({
      host: facts.name,
      failCreate,
      hangsOn,
      guestOf,
      links,
      journal: (one) => journal.append(one),
    }),
  }));
  await restore(journal, new Map(built.map(({ facts, machine }) => [facts.name, machine])), guestOf);

  const stampFile = new NdjsonFile(join(folder, 'stamps.ndjson'), stampLineSchema);
  const stamps = new Map<string, Map<string, Stamp>>();
  const keep = ({ host, deployment, stamp }: z.infer<typeof stampLineSchema>): unknown =>
    entry(stamps, host, () => new Map()).set(deployment, stamp);
  await stampFile.open(keep);
  const stampStoreOf = (host: string): StampStore => ({
    read: () => Promise.resolve([...(stamps.get(host) ?? [])]),
    write: (deployment, stamp) => {
      stampFile.append({ host, deployment, stamp });
      keep({ host, deployment, stamp });
      return Promise.resolve();
    },
    // The files are shared, so only the first host reports their faults.
    examine: () => (host === specs[0]?.facts.name ? [...journal.examine(), ...stampFile.examine()] : []),
  });
  const loads = new SimulatedLoads(join(folder, 'loads.ndjson'));
  await loads.open();
  return {
    hosts: built.map(({ facts, machine }) => ({
      hypervisor: new SimulatedHypervisor(facts, machine, loads),
      stamps: stampStoreOf(facts.name),
    })),
    close: () => [journal, stampFile, loads].forEach((file) => file.close()),
  };
}
