import { canonical, type Launch } from '@billet/contracts';

/* A launch's settings are its health check and its load balancer. They can change under a running VM. */

export const sameCheck = (a: Launch, b: Launch): boolean => canonical(a.check) === canonical(b.check);

export const sameSettings = (a: Launch, b: Launch): boolean =>
  a === b || (sameCheck(a, b) && canonical(a.balancing) === canonical(b.balancing));

/** The VM would be the same, and only its settings differ. */
export const differsInSettings = (a: Launch, b: Launch): boolean => a.hash === b.hash && !sameSettings(a, b);

/** Orders and asks list a launch once for all the VMs that share it, which they tell by identity. */
const merged = new WeakMap<Launch, WeakMap<Launch, Launch>>();

/** `launch` with the settings of `source`. The ports of both are forwarded, so that either can be tried or gone back to. */
export function withSettings(launch: Launch, source: Launch): Launch {
  if (sameSettings(launch, source)) return launch;
  const known = merged.get(launch) ?? new WeakMap<Launch, Launch>();
  const { check, balancing } = source;
  const result = known.get(source) ?? {
    ...launch,
    check,
    balancing,
    ports: [...new Set([...launch.ports, ...source.ports])],
  };
  merged.set(launch, known.set(source, result));
  return result;
}
