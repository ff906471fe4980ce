import type { DrainTerms, Notice } from '@billet/contracts';
import { standingOf } from '../pools/bars';
import type { Drain, Fleet } from '../state/state';

export function bulletinOf(fleet: Fleet): Notice {
  const { version, config, healing, writtenOff, rezoned, drains, stoppedInPlace } = fleet;
  const resting = {
    task: null,
    actor: '',
    force: false,
    disks: 'in-place' as const,
    hosts: [...stoppedInPlace],
    deployments: [],
  };
  const running = [...drains.values()];
  const termsOf = ({ task: { id, actor, force }, disks, live }: Drain): DrainTerms => ({
    task: id,
    actor,
    force,
    disks,
    ...(live && { live }),
  });
  const shifts = running.flatMap((drain) =>
    Array.from(drain.shifts, ([host, only]) => ({
      ...termsOf(drain),
      only: [...only],
      hosts: [host],
      deployments: [],
    })),
  );
  const emptying = running.map((drain) => ({
    ...termsOf(drain),
    hosts: [...drain.hosts],
    deployments: [...drain.deployments],
  }));
  return {
    kind: 'bulletin',
    body: {
      version,
      healing,
      ...(config?.migration && { migration: config.migration }),
      writtenOff: [...writtenOff].flatMap(({ name, fate, vms }) =>
        fate && vms > 0 ? standingOf(fleet, name, fate) : [],
      ),
      ...(rezoned.size > 0 && { rezoned: Array.from(rezoned, ({ name, facts }) => ({ name, az: facts.az })) }),
      drains: [...(stoppedInPlace.size > 0 ? [resting] : []), ...shifts, ...emptying],
    },
  };
}
