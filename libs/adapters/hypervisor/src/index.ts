export { orIfAbsent, writeJson } from './files';
export {
  type BackupAccess,
  type DiskExport,
  type Hypervisor,
  perform,
  type Simulation,
  type StampStore,
  stopAll,
  type Supplies,
} from './hypervisor';
export { type Accelerator, bestAccelerator, runsGuests } from './qemu/host/accelerator';
export { discoverCapacity, VM_OVERHEAD_MIB } from './qemu/host/capacity';
export { requirePrograms } from './qemu/host/programs';
export { QemuHypervisor, type QemuOptions } from './qemu/qemu-hypervisor';
export { openSimulatedRack } from './simulated/simulated-rack';
export { StampFiles } from './stamp-files';
export { bridgesHere, type BlockedAddress } from './qemu/network/taps';
