import { ANSWER_CASES } from './answers';
import { BLUE_GREEN_CASES } from './blue-green';
import { DATA_CASES } from './data';
import { DRAIN_CASES } from './drains';
import { GATE_CASES } from './gate';
import { HANDOVER_CASES } from './handovers';
import { HOST_CASES } from './hosts';
import { LIFECYCLE_CASES } from './lifecycle';
import { LIMIT_CASES } from './limits';
import { OVERLAP_CASES } from './overlaps';
import { RESTART_CASES } from './restarts';
import { SETTINGS_CASES } from './settings';
import { STORAGE_CASES } from './storage';
import { UPDATE_CASES } from './updates';
import { ZONE_CASES } from './zones';

export const CASES = {
  zones: ZONE_CASES,
  'the gate': GATE_CASES,
  'instances and disks': LIFECYCLE_CASES,
  hosts: HOST_CASES,
  updates: UPDATE_CASES,
  'evictions and drains': DRAIN_CASES,
  'commands that overlap': OVERLAP_CASES,
  'the waiting half of blue/green': BLUE_GREEN_CASES,
  'changed settings': SETTINGS_CASES,
  handovers: HANDOVER_CASES,
  'keeping data': DATA_CASES,
  'lowered limits': LIMIT_CASES,
  'true answers': ANSWER_CASES,
  restarts: RESTART_CASES,
  storage: STORAGE_CASES,
};
