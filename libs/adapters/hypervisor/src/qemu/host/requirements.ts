import { existsSync } from 'node:fs';
import { type Finding, messageOf } from '@billet/contracts';
import { hasUefi, INSTALL_UEFI } from '../boot/firmware';
import { GUESTS_UNIT } from '../guests/confinement';
import type { Accelerator } from './accelerator';
import type { Features } from './features';
import { run } from './programs';

/* `billet doctor`'s checks of a host's set-up. Each warning names the package or the setting that is missing. */

const SHARED_USER = {
  nobody: 'all guests run as the user nobody, because this container has no user ids to spare',
  agent: "guests run as the agent's user, and could read each other's files. Run the agent as root",
};

const complaintOf = (work: Promise<unknown>, text?: string): Promise<string | null> =>
  work.then(
    () => null,
    (error: unknown) => text ?? messageOf(error),
  );

export async function examineRequirements(
  features: Features,
  accelerator: Accelerator,
  bridged: boolean,
): Promise<Finding[]> {
  const { user, scopes, vhost, directIo } = features;
  const unguarded = `guests would lose power when the host shuts down. Run: systemctl enable --now ${GUESTS_UNIT}`;
  const ofBridges = bridged
    ? [
        complaintOf(run('nft', ['--version'])),
        complaintOf(run('dnsmasq', ['--version'])),
        !existsSync('/dev/net/tun') && 'there is no /dev/net/tun, which bridged guests need. Run: modprobe tun',
        accelerator === 'kvm' &&
          !vhost &&
          "guests' networks are slower without /dev/vhost-net. Run: modprobe vhost_net",
      ]
    : [];
  const checks = [
    user !== 'own' && SHARED_USER[user],
    user !== 'agent' && !scopes && 'guests have no limits on memory and CPU, since the host does not run systemd',
    scopes && complaintOf(run('systemctl', ['is-active', GUESTS_UNIT]), unguarded),
    !hasUefi() && `images that boot only by UEFI cannot run. ${INSTALL_UEFI}`,
    !directIo && "the data folder's file system takes no direct I/O, so guests' data is cached twice. Use ext4 or XFS",
    ...ofBridges,
  ];
  const warnings = (await Promise.all(checks.map(async (one) => one))).filter((one) => typeof one === 'string');
  return warnings.length > 0
    ? warnings.map((text) => ({ check: 'kvm', level: 'warn', text }))
    : [{ check: 'kvm', level: 'ok', text: 'each guest has its own user, limits and a clean shutdown' }];
}
