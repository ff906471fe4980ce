import { DRAIN_CASES } from './drains';
import { GATE_CASES } from './gate';
import { HOST_CASES } from './hosts';
import { LIFECYCLE_CASES } from './lifecycle';
import { UPDATE_CASES } from './updates';
import { ZONE_CASES } from './zones';

export const CASES = {
  zones: ZONE_CASES,
  'the gate': GATE_CASES,
  'instances and disks': LIFECYCLE_CASES,
  hosts: HOST_CASES,
  updates: UPDATE_CASES,
  'evictions and drains': DRAIN_CASES,
};
