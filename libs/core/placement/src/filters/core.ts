import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const core: Filter = {
  name: 'Core',
  admits: ({ used, standing }, { size }) =>
    used.cpu + size.cpu <= standing.limit.cpu && size.cpu <= standing.physical.cpu,
  ...aboutRoom('cpu', 'vCPU', ''),
};
