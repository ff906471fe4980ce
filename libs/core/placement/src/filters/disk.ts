import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const disk: Filter = {
  name: 'Disk',
  admits: ({ used, standing }, { size }) =>
    used.disk + size.disk <= standing.limit.disk && size.disk <= standing.physical.disk,
  ...aboutRoom('disk', 'MiB', ' of disk'),
};
