import type { VmPlan } from '@billet/host';
import type { Accelerator } from './accelerator';
import { CONSOLE_FILE } from './console-log';
import { linkArguments } from './private-link';
import { QMP_SOCKET } from './qmp';
import { DISK_SERIAL, SEED_FILE } from './seed';
import { networkArguments } from './user-network';

export const ROOT_FILE = 'root.qcow2';
export const PID_FILE = 'qemu.pid';

export const processName = (id: string): string => `guest=${id}`;

/** In JSON, a comma in a path is only a comma. The format is always stated, so a guest cannot choose it. */
const drive = (name: string, filename: string, driver: 'qcow2' | 'raw', device: string): string[] => [
  ...[
    '-blockdev',
    JSON.stringify({ 'node-name': name, driver, 'read-only': driver === 'raw', file: { driver: 'file', filename } }),
  ],
  ...['-device', `virtio-blk-pci,drive=${name},${device}`],
];

/** To be run in the VM's folder. QEMU detaches from the agent once the VM is set up, and so outlives it. */
export const qemuArguments = (
  plan: VmPlan,
  accelerator: Accelerator,
  diskPath: string | null,
  linked: boolean,
): string[] => [
  ...['-name', processName(plan.id), '-daemonize', '-pidfile', PID_FILE],
  ...['-accel', accelerator, '-cpu', accelerator === 'kvm' ? 'host' : 'Nehalem'],
  ...['-smp', String(plan.launch.size.cpu), '-m', String(plan.launch.size.ram)],
  ...['-nodefaults', '-no-user-config', '-display', 'none', '-qmp', `unix:${QMP_SOCKET},server=on,wait=off`],
  ...['-chardev', `file,id=console,path=${CONSOLE_FILE},append=on`, '-serial', 'chardev:console'],
  ...drive('root', ROOT_FILE, 'qcow2', 'bootindex=0'),
  ...drive('seed', SEED_FILE, 'raw', 'serial=cidata'),
  ...(diskPath === null ? [] : drive('persistent', diskPath, 'qcow2', `serial=${DISK_SERIAL}`)),
  ...networkArguments(plan),
  ...(linked ? linkArguments() : []),
];
