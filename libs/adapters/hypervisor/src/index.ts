export { orIfAbsent, writeJson } from './files';
export {
  type DiskExport,
  type Hypervisor,
  perform,
  type Simulation,
  type StampBook,
  stopAll,
  type Supplies,
} from './hypervisor';
export { type Accelerator, bestAccelerator, runsGuests } from './qemu/accelerator';
export { discoverCapacity } from './qemu/capacity';
export { requirePrograms } from './qemu/programs';
export { QemuHypervisor, type QemuOptions } from './qemu/qemu-hypervisor';
export { openSimulatedRack } from './simulated/simulated-rack';
export { StampFiles } from './stamp-files';
export { bridgesHere, type Door } from './qemu/taps';
