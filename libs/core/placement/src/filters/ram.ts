import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const ram: Filter = {
  name: 'Ram',
  admits: ({ used, config }, { size }) => used.ram + size.ram <= config.limit.ram && size.ram <= config.physical.ram,
  ...aboutRoom('ram', 'MiB', ' of RAM'),
};
