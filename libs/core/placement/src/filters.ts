import type { Filter } from './filter';
import { affinity } from './filters/affinity';
import { aggregateInstanceExtraSpecs } from './filters/aggregate-instance-extra-specs';
import { antiAffinity } from './filters/anti-affinity';
import { availabilityZone } from './filters/availability-zone';
import { compute } from './filters/compute';
import { core } from './filters/core';
import { disk } from './filters/disk';
import { imageProperties } from './filters/image-properties';
import { liveMigration } from './filters/live-migration';
import { network } from './filters/network';
import { persistentDisk } from './filters/persistent-disk';
import { ram } from './filters/ram';
import { retry } from './filters/retry';

/** Every filter, in the default order. The order affects explanations, and never which host is chosen. */
export const FILTERS: readonly Filter[] = [
  retry,
  compute,
  availabilityZone,
  persistentDisk,
  ram,
  core,
  disk,
  network,
  imageProperties,
  aggregateInstanceExtraSpecs,
  affinity,
  antiAffinity,
  liveMigration,
];

/** The filters that the cloud config names come first. The rest still run, because each of them keeps a promise. */
export const filtersInOrder = (names: readonly string[]): Filter[] => [
  ...new Set([...names.flatMap((name) => FILTERS.filter((filter) => filter.name === name)), ...FILTERS]),
];
