import { hashOf, type HostFacts, type Image, imageName, LIMITS, type Problem, thousands } from '@billet/contracts';
import {
  GUEST_BEHAVIOURS,
  type GuestModel,
  HANGING_JOBS,
  type HangingJob,
  simulatedMigrationFacts,
} from '@billet/host';
import type { Document } from './document/document';
import {
  cores,
  field,
  flag,
  integer,
  label,
  list,
  listOrOne,
  maybe,
  mebibytes,
  name,
  oneOf,
  or,
  port,
  text,
} from './schema/fields';
import { section } from './schema/sections';
import { Reader } from './schema/reader';
import { requireUnique } from './schema/references';

const httpPath = field('a path that starts with /', (path) => (/^\/\S*$/.test(path) ? path : undefined));

const word = field('a word, such as avx2', (value) => /^[\w.-]{1,50}$/.exec(value.trim())?.[0]);

const fleetFileSchema = section({
  hosts: list(
    section({
      name,
      count: maybe(integer(1, LIMITS.hosts)),
      az: label,
      cpu: cores,
      ram: mebibytes(1),
      disk: mebibytes(1),
      networks: or(listOrOne(label), null),
      image_formats: or(listOrOne(label), ['qcow2', 'raw']),
      architectures: or(listOrOne(label), ['x86_64']),
      hypervisor: or(label, 'qemu'),
      fail_create: or(text, null),
      hangs_on: or(oneOf(HANGING_JOBS), null),
      migration: or(flag, true),
      cpu_features: or(listOrOne(word), []),
    }),
  ),
  images: or(
    list(
      section({
        os: label,
        version: label,
        format: or(label, 'qcow2'),
        architecture: or(label, 'x86_64'),
        hypervisor: or(label, null),
        boot_ms: or(integer(0, 3_600_000), 0),
        migrate_ms: maybe(integer(0, 86_400_000)),
        guest: or(oneOf(GUEST_BEHAVIOURS), 'healthy' as const),
        ports: maybe(listOrOne(port)),
        http_paths: maybe(listOrOne(httpPath)),
        says: maybe(field('text of at most 500 characters', (said) => (said.length <= 500 ? said : undefined))),
      }),
    ),
    [],
  ),
});

export interface SimulatedFleet {
  readonly hosts: readonly {
    readonly facts: HostFacts;
    readonly failCreate: string | null;
    readonly hangsOn: HangingJob | null;
  }[];
  readonly images: readonly { readonly image: Image; readonly guest: GuestModel }[];
  readonly warnings: readonly Problem[];
}

export function readFleetFile(document: Document): SimulatedFleet {
  const reader = new Reader(document);
  const written = reader.read(fleetFileSchema);
  const total = written.hosts.reduce((sum, { count }) => sum + (count ?? 1), 0);
  if (total === 0 || total > LIMITS.hosts) reader.fail(['hosts'], `must come to 1 to ${thousands(LIMITS.hosts)} hosts`);
  reader.stopIfFailed();

  const hosts = written.hosts.flatMap((host, position) => {
    const { az, cpu, ram, disk, networks, image_formats: imageFormats, architectures, hypervisor, count } = host;
    const kind = {
      az,
      capacity: { cpu, ram, disk },
      networks,
      imageFormats,
      architectures,
      hypervisor,
      accelerator: 'simulated' as const,
      diskJobs: true as const,
      ingress: true as const,
      ceph: { addresses: [] },
      ...(host.migration && { migration: simulatedMigrationFacts(host.cpu_features) }),
    };
    const names = count === undefined ? [host.name] : Array.from({ length: count }, (_, i) => `${host.name}-${i + 1}`);
    return names.map((one) => ({
      position,
      facts: { name: one, ...kind },
      failCreate: host.fail_create,
      hangsOn: host.hangs_on,
    }));
  });
  const images = written.images.map(
    ({ boot_ms: bootMs, migrate_ms: migrateMs, guest: behaviour, says, ports, http_paths: paths, ...image }) => ({
      image: { ...image, sha256: hashOf(['simulated', image.os, image.version]), bytes: 0, virtualSize: 0 },
      guest: { bootMs, migrateMs, behaviour, says, ports, paths },
    }),
  );
  requireUnique(
    reader,
    hosts.map(({ facts }) => facts.name),
    (at) => ['hosts', hosts[at]?.position ?? 0, 'name'],
  );
  requireUnique(
    reader,
    images.map(({ image }) => imageName(image)),
    (at) => ['images', at, 'version'],
  );
  reader.stopIfFailed();
  return { hosts, images, warnings: reader.warnings };
}
