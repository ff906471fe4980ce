import type { Filter } from '../filter';
import { aboutRoom } from '../room';

export const disk: Filter = {
  name: 'Disk',
  admits: ({ used, config }, { size }) =>
    used.disk + size.disk <= config.limit.disk && size.disk <= config.physical.disk,
  ...aboutRoom('disk', 'MiB', ' of disk'),
};
