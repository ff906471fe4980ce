export { Bus } from './bus';
export { BusUnreachable, Forbidden, retryUnanswered, Unanswered } from './errors';
export { identityText, readIdentityText, senderOf } from './senders';
export { CommandSender, newTaskId } from './command-sender';
export { ensureStreams, QUICKLY } from './streams';
export {
  type Channel,
  check,
  decode,
  type Envelope,
  errorEnvelope,
  gatewayEnvelope,
  PROOF_HEADER,
  Malformed,
  parse,
  PART_BYTES,
  respond,
} from './wire';
export { examineConnection, examineStreams } from './examine';
export { Lease, LEASE_MS } from './leases';
export { firstSentAt, headOf, ParkedCommands } from './parked';
export { CommandQueue } from './command-queue';
export { Overtaken, requireNotOvertaken } from './overtaken';
export { Caller } from './caller';
export { Encoded } from './wire';
export type { BusAddress } from './address';
export type { PulseSettings } from './pulse-worker';
export { SERVER_CERTIFICATE_ENDS } from './address';
export { retry } from './retry';
