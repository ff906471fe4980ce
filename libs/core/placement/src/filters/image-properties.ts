import type { Demand } from '../demand';
import type { Filter } from '../filter';
import type { Host } from '../host';

const ALIASES = new Map([
  ['amd64', 'x86_64'],
  ['arm64', 'aarch64'],
  ...['i386', 'i486', 'i586'].map((name) => [name, 'i686'] as const),
]);

const usualName = (architecture: string): string =>
  ALIASES.get(architecture.toLowerCase()) ?? architecture.toLowerCase();

function mismatch({ facts }: Host, { profile }: Demand): { wanted: string; offered: readonly string[] } | null {
  const { format, architecture, hypervisor } = profile.shape.image;
  if (!facts.imageFormats.includes(format)) return { wanted: format, offered: facts.imageFormats };
  if (!facts.architectures.map(usualName).includes(usualName(architecture)))
    return { wanted: architecture, offered: facts.architectures };
  return hypervisor === null || hypervisor === facts.hypervisor
    ? null
    : { wanted: hypervisor, offered: [facts.hypervisor] };
}

const offer = (host: Host, demand: Demand): string => mismatch(host, demand)?.offered.join(' or ') ?? '';

export const imageProperties: Filter = {
  name: 'ImageProperties',
  fixed: true,
  admits: (host, demand) => mismatch(host, demand) === null,
  explain: (host, demand) =>
    `${host.name} runs ${offer(host, demand)} images, not ${String(mismatch(host, demand)?.wanted)}`,
  remedy: (host, demand) => `use an image for ${offer(host, demand)}`,
};
