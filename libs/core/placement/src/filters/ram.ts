import type { Filter } from '../filter';
import { overheadOf } from '../host';
import { aboutRoom } from '../room';

export const ram: Filter = {
  name: 'Ram',
  admits: (host, { size }) =>
    host.used.ram + size.ram + overheadOf(host, 'ram') <= host.config.limit.ram && size.ram <= host.config.physical.ram,
  ...aboutRoom('ram', 'MiB', ' of RAM'),
};
