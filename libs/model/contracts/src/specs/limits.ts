const MIB = 1024 * 1024;

/** Each limit is far above real use, and is listed in docs/limits.md. */
export const LIMITS = {
  /** In a fleet with more VMs, a plan does not look whether a host could still be lost. */
  lossWarningVms: 25_000,
  fileBytes: 4 * MIB,
  nesting: 64,
  /** Values in one document, with every alias written out. */
  values: 1_000_000,
  /** Text in one document, with every alias and variable written out. */
  expandedBytes: 8 * MIB,
  instancesPerDeployment: 100_000,
  groupsPerDeployment: 1_000,
  networksPerVm: 8,
  /** The ingress rules of one group, and the ports and the sources of one rule. */
  ingressEntries: 1_000,
  hosts: 20_000,
  tunnelsPerAgent: 64,
  /** Balanced instances in one deployment, whose endpoints travel as one message. */
  balancedInstances: 20_000,
  /** How far `rollback REVISION` can reach. */
  keptRevisions: 100,
  /** The ended tasks, and the revisions, that each stream keeps in memory. Older ones are read from the store. */
  recentTasks: 100,
  /** The reason in a guest's signal. */
  signalBytes: 1024,
  imageBytes: 64 * 1024 * MIB,
  /** The file of an import or an export, and the disk in it. */
  diskFileBytes: 16 * MIB * MIB,
  /** Parts of one upload to S3, which allows no more. */
  uploadParts: 10_000,
  /** Snapshots, exports and imports that one host works on at once. The others wait. */
  diskJobsPerHost: 2,
  /**
   * One chunk of an upload or a disk copy. In base64 it still fits the 1 MiB message that a stock NATS server takes.
   */
  chunkBytes: MIB / 2,
  /**
   * Limits of one api replica. Requests are counted over ten seconds: for each valid token, and for each address that
   * sends none.
   */
  eventStreams: 200,
  callersRequests: 1000,
  strangersRequests: 100,
  waitingRehearsals: 100,
  /** Requests of one team that one scheduler has open at once. */
  teamRequests: 256,
  /** Refusals of one actor that a service writes to the audit log in a minute. */
  auditedRefusals: 600,
  /** What one rehearsal or one look at the past may take of its worker thread. */
  workerMs: 300_000,
  workerHeapMib: 2048,
  /** Results of one search. */
  matches: 100,
  /** How long a plan goes on rehearsing remedies. */
  remedySearchMs: 20_000,
  /** The largest message that the bus is configured to carry. */
  messageBytes: 8 * MIB,
  /** Entries in one message between services. A longer list is split. */
  batch: 1_000,
} as const;
