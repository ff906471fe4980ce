import { counted, entry, type Finding, PACE, Refused } from '@billet/contracts';

/** An agent repeats its reports more often than this. */
const REMEMBERED_MS = 3 * PACE.refreshMs;
const MOST_NAMED = 5;

const some = (names: readonly string[]): string =>
  names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '');

const ADVICE = 'The store may have been emptied, or be the wrong one. Stop the services and run "billet restore"';

/** Deployments that have VMs on hosts and no stream in the store. Their VMs are left alone. */
export class UnknownDeployments {
  /** For each deployment, when each host last reported its VMs. */
  private readonly reports = new Map<string, Map<string, number>>();

  reported(deployment: string, host: string): void {
    entry(this.reports, deployment, () => new Map()).set(host, Date.now());
  }

  /** Refuses to begin a stream under a name whose VMs are on hosts, since its orders would delete them. */
  requireNone(deployment: string): void {
    const hosts = this.hostsOf(deployment);
    if (hosts.length > 0)
      throw new Refused(
        `There are VMs of ${deployment} on ${some(hosts)}, but the store has no such deployment. ${ADVICE}.`,
      );
  }

  examine(): Finding[] {
    const names = [...this.reports.keys()].filter((name) => this.hostsOf(name).length > 0).sort();
    const text = `hosts have VMs of ${counted(names.length, 'deployment')} that the store does not have: ${some(names)}. ${ADVICE}`;
    return names.length > 0 ? [{ check: 'store', level: 'fail', text }] : [];
  }

  private hostsOf(deployment: string): string[] {
    const since = Date.now() - REMEMBERED_MS;
    return [...(this.reports.get(deployment) ?? [])].flatMap(([host, at]) => (at > since ? host : [])).sort();
  }
}
