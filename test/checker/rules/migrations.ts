import type { History } from '../history';

/** A VM is started only where it last was. Anywhere else it would run twice, or on a disk that lacks its later writes. */
export function strayedGuests({ evidence: { journal } }: History): string[] {
  const places = new Map<string, { host: string; running: boolean }>();
  return journal.flatMap(({ action, vm, host, from }) => {
    if (action === 'fail' || action === 'delete-disk') return [];
    const last = places.get(vm);
    const running =
      action === 'ready' || action === 'unhealthy'
        ? (last?.running ?? false)
        : action === 'start' || action === 'migrate';
    places.set(vm, { host, running });
    if (action === 'migrate')
      return last?.running && last.host === from ? [] : `${vm} came from ${from}, where it did not run`;
    if (action !== 'start' || !last || last.host === host) return [];
    return last.running
      ? `${vm} runs twice, on ${last.host} and on ${host}`
      : `${vm} started on ${host}, which it had left`;
  });
}
