import { READING_MS } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { CONSOLE_FILE, CONSOLE_SOCKET } from '../access/console-log';
import { DISK_SERIAL } from '../boot/boot-hook';
import { firmwareArguments } from '../boot/firmware';
import { SEED_FILE } from '../boot/seed';
import { WATCHDOG_ARGUMENTS } from '../boot/watchdog';
import type { BlockNode } from '../disks/disk-store';
import type { Features } from '../host/features';
import { QEMU } from '../host/programs';
import { cardsOf } from '../network/cards';
import { linkArguments } from '../network/private-link';
import { type Tap, tapArguments } from '../network/taps';
import { userModeArguments } from '../network/user-network';
import { confinementArguments, scopeArguments } from './confinement';
import type { Hardware } from './hardware';
import { type CommandLine, PID_FILE, processName } from './qemu-process';
import { EVENTS_SOCKET, MIGRATION_SOCKET, QMP_SOCKET } from './qmp';

export const ROOT_FILE = 'root.qcow2';

const MOST_QUEUES = 8;
const BALLOON_ARGUMENTS = [
  '-device',
  `virtio-balloon-pci,id=balloon,guest-stats-polling-interval=${READING_MS / 1000}`,
];

/**
 * A drive's arguments, in JSON so that a comma in a path needs no escaping. The format is always stated, so a guest
 * cannot choose it.
 */
const drive = (name: string, node: object, device: string): string[] => [
  ...['-blockdev', JSON.stringify({ 'node-name': name, ...node })],
  ...['-device', `virtio-blk-pci,drive=${name},${device}`],
];

/** Blocks that the guest frees go back to the host. Direct I/O keeps the host from caching what the guest caches. */
export const writable = (filename: string, { directIo }: Features): BlockNode => ({
  driver: 'qcow2',
  discard: 'unmap',
  file: { driver: 'file', filename, discard: 'unmap', ...(directIo && { aio: 'native', cache: { direct: true } }) },
});

export interface Boot {
  /** What tells this QEMU process from the VM's others: the boot's number, or the id of the migration that it waits for. */
  readonly origin: number | { readonly migration: string };
  readonly hardware: Hardware;
  readonly disk: BlockNode | null;
  readonly signalSocket: string | null;
  readonly taps: readonly Tap[];
}

function networkArguments(plan: VmPlan, { vhost }: Features, { hardware, signalSocket, taps }: Boot): string[] {
  // Under software emulation the kernel cannot signal the guest, so vhost gains nothing.
  const tuning = {
    vhost: vhost && hardware.accelerator === 'kvm',
    queues: Math.min(plan.launch.size.cpu, MOST_QUEUES),
  };
  return [
    ...cardsOf(plan).flatMap((card, position) => {
      const tap = taps.find(({ mac }) => mac === card.mac);
      return card.tap === null
        ? userModeArguments(card, position)
        : tapArguments(tap ?? { ...card, name: card.tap }, tuning);
    }),
    ...(signalSocket === null ? [] : linkArguments(signalSocket)),
    ...taps.filter(({ to }) => 'resolver' in to).flatMap((tap) => tapArguments(tap)),
  ];
}

/**
 * Under software emulation, QEMU before 9.0 misses some of a guest's writes to memory in a migration, and so corrupts it.
 * The fault is in a shortcut that QEMU takes only for a multiple of 256 KiB, so such a guest gets 8 KiB more.
 */
const memoryOf = (mib: number, { accelerator, portable }: Hardware): string =>
  accelerator === 'tcg' && portable ? `${mib * 1024 + 8}K` : String(mib);

/** QEMU's arguments, relative to the VM's folder. */
function qemuArguments(plan: VmPlan, features: Features, boot: Boot): string[] {
  const { size, watchdog } = plan.launch;
  const { hardware, disk } = boot;
  return [
    ...['-name', processName(plan.id), '-pidfile', PID_FILE, ...confinementArguments(features, hardware)],
    // The emulator's cache of translated code would otherwise grow to 1 GiB.
    ...['-accel', hardware.accelerator === 'kvm' ? 'kvm' : 'tcg,tb-size=256'],
    ...[
      '-machine',
      hardware.machine,
      '-cpu',
      hardware.cpuModel,
      '-smp',
      String(size.cpu),
      '-m',
      memoryOf(size.ram, hardware),
    ],
    ...['-nodefaults', '-no-user-config', '-display', 'none', ...firmwareArguments(hardware)],
    ...[QMP_SOCKET, EVENTS_SOCKET, MIGRATION_SOCKET].flatMap((socket) => ['-qmp', `unix:${socket},server=on,wait=off`]),
    ...['-chardev', `socket,id=console,path=${CONSOLE_SOCKET},server=on,wait=off,logfile=${CONSOLE_FILE},logappend=on`],
    ...['-serial', 'chardev:console'],
    ...drive('root', writable(ROOT_FILE, features), 'bootindex=0'),
    ...drive(
      'seed',
      { driver: 'raw', 'read-only': true, file: { driver: 'file', filename: SEED_FILE } },
      'serial=cidata',
    ),
    ...(disk === null ? [] : drive('persistent', { ...disk, discard: 'unmap' }, `serial=${DISK_SERIAL}`)),
    ...networkArguments(plan, features, boot),
    // Some images' GRUB hangs without a display. It comes last, so that a VM of 0.2.0 keeps its devices' addresses.
    ...['-device', 'VGA,vgamem_mb=4'],
    ...(watchdog ? WATCHDOG_ARGUMENTS : []),
    ...(hardware.balloon ? BALLOON_ARGUMENTS : []),
    ...(typeof boot.origin === 'number' ? [] : ['-S', '-incoming', 'defer']),
  ];
}

export function commandLineFor(plan: VmPlan, features: Features, boot: Boot): CommandLine {
  const args = qemuArguments(plan, features, boot);
  const name = typeof boot.origin === 'number' ? boot.origin : boot.origin.migration;
  return features.scopes
    ? [
        'systemd-run',
        ...scopeArguments(plan.id, name, plan.launch.size, boot.hardware, plan.disk?.pool !== undefined),
        '--',
        QEMU,
        ...args,
      ]
    : [QEMU, ...args];
}
