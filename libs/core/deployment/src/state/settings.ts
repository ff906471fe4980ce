import { canonical, type Launch } from '@billet/contracts';

/* A launch's settings are its health check and its load balancer. They can change under a running VM. */

export const sameCheck = (a: Launch, b: Launch): boolean => canonical(a.check) === canonical(b.check);

export const sameSettings = (a: Launch, b: Launch): boolean =>
  a === b || (sameCheck(a, b) && canonical(a.balancing) === canonical(b.balancing));

/** Whether two launch specs make the same VM, and differ only in their settings. */
export const differsInSettings = (a: Launch, b: Launch): boolean => a.hash === b.hash && !sameSettings(a, b);

/** A cache, so that VMs with the same settings share one object. Orders and asks list each launch object only once. */
const merged = new WeakMap<Launch, WeakMap<Launch, Launch>>();

/**
 * `launch` with the settings of `source`. The ports of both are forwarded, so that either setting can be tried or
 * restored.
 */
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
