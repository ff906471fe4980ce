export { AgentCore, type AgentInput, type AgentOutcome } from './agent-core';
export { type JournalEntry, journalEntrySchema } from './journal';
export { GUEST_BEHAVIOURS, type GuestHealth, type GuestModel, signalOf } from './simulated-guest';
export {
  entryOf,
  HANGING_JOBS,
  type HangingJob,
  type MachineOptions,
  SimulatedMachine,
  subjectOf,
} from './simulated-machine';
export {
  BARRED,
  type Job,
  keptOf,
  PAUSED,
  type StopOptions,
  planOf,
  switchedOff,
  type VmPlan,
  type VmState,
  withDiskFull,
} from './vm';
export type { MigrationJob, MigrationNames, MigrationState } from './migration';
export { SIMULATED_HARDWARE, SimulatedLinks, simulatedMigrationFacts } from './simulated-migrations';
export type { DiskJobAction } from './local-disk-jobs';
