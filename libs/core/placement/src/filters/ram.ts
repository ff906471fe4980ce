import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const ram: Filter = {
  name: 'Ram',
  admits: ({ used, standing }, { size }) =>
    used.ram + size.ram <= standing.limit.ram && size.ram <= standing.physical.ram,
  ...aboutRoom('ram', 'MiB', ' of RAM'),
};
