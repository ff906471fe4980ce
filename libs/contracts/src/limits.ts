const MIB = 1024 * 1024;

/** Each is far above real use, and is listed in docs/limits.md. */
export const LIMITS = {
  fileBytes: 4 * MIB,
  nesting: 64,
  /** Values in one document, with every alias written out. */
  values: 1_000_000,
  /** Text in one document, with every alias and variable written out. */
  expandedBytes: 8 * MIB,
  instancesPerDeployment: 100_000,
  groupsPerDeployment: 1_000,
  networksPerVm: 8,
  hosts: 20_000,
  tunnelsPerAgent: 64,
  /** A deployment's endpoints travel as one message. */
  balancedInstances: 20_000,
  /** How far `rollback REVISION` can reach. */
  keptRevisions: 100,
  /** The reason in a guest's signal. */
  signalBytes: 1024,
  imageBytes: 64 * 1024 * MIB,
  /** In base64 it still fits the 1 MiB message that a stock NATS server takes. */
  chunkBytes: MIB / 2,
  /** On one api replica. Requests are in ten seconds, for each good token, and for each address without one. */
  eventStreams: 200,
  callersRequests: 1000,
  strangersRequests: 100,
  waitingRehearsals: 100,
  /** In the answer to a search. */
  matches: 100,
  /** How long a plan goes on rehearsing remedies. */
  remedySearchMs: 20_000,
  /** What the bus is set to carry. */
  messageBytes: 8 * MIB,
  /** Entries in one message between services. A longer list is split. */
  batch: 1_000,
} as const;
