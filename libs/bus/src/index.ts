export { Bus, type BusAddress, BusUnreachable, Unanswered } from './bus';
export { patiently } from './patiently';
export { ensureStreams } from './streams';
export { type Channel, decode, errorEnvelope, Malformed, PART_BYTES, respond } from './wire';
