import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const core: Filter = {
  name: 'Core',
  admits: ({ used, config }, { size }) => used.cpu + size.cpu <= config.limit.cpu && size.cpu <= config.physical.cpu,
  ...aboutRoom('cpu', 'vCPU', ''),
};
