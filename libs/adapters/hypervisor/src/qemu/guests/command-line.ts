import type { VmPlan } from '@billet/host';
import type { Accelerator } from '../host/accelerator';
import { DISK_SERIAL } from '../boot/boot-hook';
import { cardsOf } from '../network/cards';
import { CONSOLE_FILE, CONSOLE_SOCKET } from '../access/console-log';
import { linkArguments } from '../network/private-link';
import { QMP_SOCKET } from './qmp';
import { SEED_FILE } from '../boot/seed';
import { type Tap, tapArguments } from '../network/taps';
import { userModeArguments } from '../network/user-network';

export const ROOT_FILE = 'root.qcow2';
export const PID_FILE = 'qemu.pid';

export const processName = (id: string): string => `guest=${id}`;

/**
 * A drive's arguments, in JSON so that a comma in a path needs no escaping. The format is always stated, so a guest
 * cannot choose it.
 */
const drive = (name: string, filename: string, driver: 'qcow2' | 'raw', device: string): string[] => [
  ...[
    '-blockdev',
    JSON.stringify({ 'node-name': name, driver, 'read-only': driver === 'raw', file: { driver: 'file', filename } }),
  ],
  ...['-device', `virtio-blk-pci,drive=${name},${device}`],
];

/**
 * QEMU's arguments, relative to the VM's folder. QEMU detaches from the agent once the VM is set up, and so outlives
 * it.
 */
export const qemuArguments = (
  plan: VmPlan,
  accelerator: Accelerator,
  diskPath: string | null,
  { signalSocket, taps }: { signalSocket: string | null; taps: readonly Tap[] },
): string[] => [
  ...['-name', processName(plan.id), '-daemonize', '-pidfile', PID_FILE],
  ...['-accel', accelerator, '-cpu', accelerator === 'kvm' ? 'host' : 'Nehalem'],
  ...['-smp', String(plan.launch.size.cpu), '-m', String(plan.launch.size.ram)],
  ...['-nodefaults', '-no-user-config', '-display', 'none', '-qmp', `unix:${QMP_SOCKET},server=on,wait=off`],
  ...[
    '-chardev',
    `socket,id=console,path=${CONSOLE_SOCKET},server=on,wait=off,logfile=${CONSOLE_FILE},logappend=on`,
    '-serial',
    'chardev:console',
  ],
  ...drive('root', ROOT_FILE, 'qcow2', 'bootindex=0'),
  ...drive('seed', SEED_FILE, 'raw', 'serial=cidata'),
  ...(diskPath === null ? [] : drive('persistent', diskPath, 'qcow2', `serial=${DISK_SERIAL}`)),
  ...cardsOf(plan).flatMap((card, position) =>
    card.tap === null ? userModeArguments(card, position) : tapArguments({ ...card, name: card.tap }),
  ),
  ...(signalSocket === null ? [] : linkArguments(signalSocket)),
  ...taps.filter(({ to }) => 'resolver' in to).flatMap(tapArguments),
];
