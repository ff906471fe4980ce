import { type Attempt, counted, type Failure, type Funnel, type Refusal, thousands } from '@billet/contracts';

type FailureOf<Code> = Extract<Failure, { code: Code }>;

export const funnelLines = (funnel: Funnel): string[] =>
  funnel
    .filter(({ removed }) => removed > 0)
    .map(
      ({ filter, removed, nearest }) =>
        `  ${filter} ruled out ${thousands(removed)}.${nearest.length > 0 ? ` Nearest: ${nearest.join('; ')}.` : ''}`,
    );

/** The first line completes "Cannot place X: ". */
export function refusalLines(refusal: Refusal): string[] {
  switch (refusal.code) {
    case 'no-host': {
      const { az, hosts, funnel, fitted, remedy } = refusal;
      return [
        `no host in zone ${az} fits (${thousands(hosts)} checked).`,
        ...funnelLines(funnel),
        ...(fitted > 0
          ? [
              `These figures count the room of ${counted(fitted, 'other new VM')} that did fit. New VMs start all or none.`,
            ]
          : []),
        ...(remedy === null ? [] : [`Smallest change that would make it fit: ${remedy}.`]),
      ];
    }
    case 'subnet-full': {
      const { network, az, subnets } = refusal;
      if (subnets.length === 0) return [`network ${network} has no subnet in zone ${az}.`];
      return [
        `network ${network} has no free address in zone ${az}: subnet ${subnets.join(', ')} is full.`,
        'Add a subnet, widen this one, or shrink its reserved and static ranges.',
      ];
    }
    case 'address-taken':
      return [`the static IP ${refusal.ip} is in use by ${refusal.holder}.`];
    case 'address-not-offered':
      return [`${refusal.ip} is no longer a static IP of network ${refusal.network} in its zone.`];
    case 'disk-unavailable':
      return [`disk ${refusal.disk} cannot be attached: ${refusal.why}.`];
    case 'quota':
      return [
        `the deployment would need ${refusal.resource}: ${thousands(refusal.needed)}, and its quota is ${thousands(refusal.limit)}.`,
      ];
  }
}

const attemptLines = (attempts: readonly Attempt[]): string[] =>
  attempts.map(({ host, error }) => `  ${host}: ${error}`);

const oldVm = (running: boolean): string[] => (running ? ['Its current VM is still running.'] : []);

const NO_SURGE = {
  'not-allowed': 'set surge: true, so that a successor starts first',
  'no-room': 'make room for a successor to run beside it',
  disk: null,
  'static-ip': null,
} as const;

function floorLines({ instance, healthy, floor, wanted, setting, noSurge }: FailureOf<'floor'>): string[] {
  const ways = [
    healthy < wanted ? 'repair the instances that are not healthy' : 'add an instance',
    noSurge && NO_SURGE[noSurge],
    `relax ${setting}`,
    'or run the command again with --force',
  ];
  const holds = noSurge === 'disk' ? 'a persistent disk' : 'a static IP';
  return [
    `Cannot take ${instance} down: its group has ${healthy} of ${wanted} healthy, and ${setting} sets a floor of ${floor}.`,
    ...(noSurge && !NO_SURGE[noSurge] ? [`It holds ${holds}, so a successor cannot start first.`] : []),
    `Its VM is still running. Ways out: ${ways.filter((way) => way !== null).join('; ')}.`,
  ];
}

function linesOf(failure: Failure): string[] {
  switch (failure.code) {
    case 'unplaced': {
      const [first, ...rest] = refusalLines(failure.refusal);
      const tried =
        failure.attempts.length > 0 ? ['Hosts that failed to create it:', ...attemptLines(failure.attempts)] : [];
      return [`Cannot place ${failure.instance}: ${first ?? ''}`, ...rest, ...tried, ...oldVm(failure.oldVmRunning)];
    }
    case 'hosts-failed':
      return [
        `Cannot create ${failure.instance}: gave up after ${counted(failure.attempts.length, 'attempt')}.`,
        ...attemptLines(failure.attempts),
        ...oldVm(failure.oldVmRunning),
        'Repair those hosts, and run the command again.',
      ];
    case 'unhealthy':
      return [`${failure.instance} failed on ${failure.host}: ${failure.reason}.`, ...oldVm(failure.oldVmRunning)];
    case 'floor':
      return floorLines(failure);
    case 'host-silent':
      return [
        `${failure.instance} is on ${failure.host}, which has stopped answering and may still be running its VM.`,
        `Bring the agent on ${failure.host} back. What it was last told is carried out then.`,
      ];
    case 'superseded':
      return [`Task ${failure.by} took over before this one had finished.`];
    case 'refused':
      return [failure.message];
  }
}

export const describeFailure = (failure: Failure): string => linesOf(failure).join('\n');

export const firstLineOf = (failure: Failure): string => describeFailure(failure).split('\n', 1).join('');
