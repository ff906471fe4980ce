import { counted, type Finding, groupBy, type HostView, type Status } from '@billet/contracts';

export interface Answer extends Status {
  /** When the question was asked and answered, by the asker's clock. */
  readonly askedAt: number;
  readonly heardAt: number;
}

const NEEDED = ['conductor', 'scheduler', 'health-signal'];
/**
 * How far a clock may be off. Deadlines are stored as times, and a replica that takes over reads them by its own clock.
 */
const SKEW_MS = { warn: 1000, fail: 10_000 };
const ORDER: Finding['check'][] = [
  'bus',
  'store',
  'services',
  'versions',
  'clocks',
  'kvm',
  'disk',
  'parked',
  'restore',
];

const nameOf = ({ service, hosts, machine }: Answer): string =>
  hosts.length === 1 ? hosts.join() : `${service} on ${machine}`;

function some(names: readonly string[]): string {
  const distinct = [...new Set(names)].sort();
  return distinct.slice(0, 5).join(', ') + (distinct.length > 5 ? ` and ${distinct.length - 5} more` : '');
}

function services(answers: readonly Answer[], hosts: readonly HostView[]): Finding[] {
  const finding = (level: Finding['level'], text: string): Finding => ({ check: 'services', level, text });
  const byService = groupBy(answers, ({ service }) => service);
  const heard = new Set(answers.flatMap((one) => one.hosts));
  const absent = hosts.filter(({ name, maintenance }) => !heard.has(name) && maintenance !== 'drained');
  const counts = Array.from(byService, ([service, all]) => `${all.length} ${service}`).sort();
  return [
    ...(counts.length > 0 ? [finding('ok', counts.join(', '))] : []),
    ...NEEDED.flatMap((service) => (byService.has(service) ? [] : finding('fail', `no ${service} answers`))),
    ...(absent.length > 0
      ? [
          finding(
            'fail',
            `no agent answers on ${counted(absent.length, 'host')}: ${some(absent.map(({ name }) => name))}`,
          ),
        ]
      : []),
  ];
}

function versions(answers: readonly Answer[], own: string): Finding {
  const others = groupBy(
    answers.filter(({ version }) => version !== own),
    ({ version }) => version,
  );
  const parts = Array.from(others, ([version, all]) => `${version} runs as ${some(all.map(nameOf))}`);
  return others.size === 0
    ? { check: 'versions', level: 'ok', text: `all run Billet ${own}` }
    : { check: 'versions', level: 'warn', text: `this is Billet ${own}, and ${parts.join('; ')}` };
}

/** A correct clock was read between the question and the answer, so only a time outside that span is skew. */
function clocks(answers: readonly Answer[]): Finding[] {
  const off = answers.flatMap((one): Finding | [] => {
    const [behind, ahead] = [one.askedAt - one.now, one.now - one.heardAt];
    const skew = Math.max(behind, ahead);
    if (skew < SKEW_MS.warn) return [];
    const text = `${nameOf(one)} is ${Math.round(skew / 1000)} s ${behind > ahead ? 'behind' : 'ahead of'} this machine`;
    return { check: 'clocks', level: skew < SKEW_MS.fail ? 'warn' : 'fail', text };
  });
  return off.length > 0 ? off : [{ check: 'clocks', level: 'ok', text: 'none is seen to be a second off' }];
}

/** Merges every process's findings into one line for each. A fault names the processes that have it. */
export function diagnose(answers: readonly Answer[], hosts: readonly HostView[], version: string): Finding[] {
  const said = answers.flatMap((one) => one.findings.map((finding) => ({ finding, by: nameOf(one) })));
  const merged = Array.from(groupBy(said, ({ finding }) => JSON.stringify(finding)).values(), (all) =>
    all
      .slice(0, 1)
      .map(({ finding }) =>
        finding.level === 'ok' ? finding : { ...finding, text: `${finding.text} (${some(all.map(({ by }) => by))})` },
      ),
  ).flat();
  const all = [
    ...merged,
    ...services(answers, hosts),
    ...(answers.length > 0 ? [versions(answers, version), ...clocks(answers)] : []),
  ];
  return all.sort((a, b) => ORDER.indexOf(a.check) - ORDER.indexOf(b.check));
}
