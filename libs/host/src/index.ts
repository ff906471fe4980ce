export { AgentCore, type AgentInput, type AgentOutcome } from './agent-core';
export { type JournalEntry, journalEntrySchema } from './journal';
export {
  entryOf,
  GUEST_BEHAVIOURS,
  type GuestModel,
  type MachineOptions,
  SimulatedMachine,
  subjectOf,
} from './simulated-machine';
export { type Job, type Parting, planOf, switchedOff, type VmPlan, type VmState } from './vm';
