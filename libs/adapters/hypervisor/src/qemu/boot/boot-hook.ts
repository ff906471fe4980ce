import { sha256 } from '@billet/contracts';
import type { VmPlan } from '@billet/host';
import { LINK_HOST, signalUrl } from '../network/private-link';

/* The boot hook in the seed's vendor data. cloud-init runs it on every boot, before user data. */

export const DISK_SERIAL = 'billet-persistent';
export const SSH_USER = 'billet';
const MOUNT_POINT = '/var/vcap/store';
const MIB = 2 ** 20;

const signalling = (token: string): string => `mkdir -p /run/billet
(umask 077 && echo ${signalUrl(token)} >/run/billet/signal-url)
`;

/**
 * Has a guest under systemd say when it begins to shut down. It then leaves its balancer before its services stop, and a
 * slow reboot is not taken for a failure.
 */
const SHUTDOWN_NOTICE = `if [ -d /run/systemd/system ]; then
  cat >/run/billet/notify-shutdown <<'END'
url=$(cat /run/billet/signal-url)/shutdown
curl -fsS -m 3 -X POST "$url" || wget -qO- -t 1 -T 3 "$url"
END
  cat >/run/systemd/system/billet-shutdown.service <<'END'
[Unit]
Description=Tell Billet of a shutdown
After=multi-user.target network.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStop=-/bin/sh /run/billet/notify-shutdown
END
  systemctl start --no-block billet-shutdown.service
fi
`;

/** Keeps the watchdog from resetting the guest for as long as its programs run. A V switches it off, for a shutdown. */
const WATCHDOG = `modprobe wdat_wdt 2>/dev/null
if [ -c /dev/watchdog ]; then
  setsid sh -c 'trap "printf V; exit" TERM; while printf .; do sleep 5; done' </dev/null >/dev/watchdog 2>/dev/null &
else
  echo "billet: this kernel has no wdat_wdt driver, so the watchdog is off." >/dev/console
fi
`;

/** Makes the account for `billet ssh`. It takes only certificates for this VM, and only over the link to the agent. */
const operatorAccount = (vm: string, authority: string): string => `if command -v useradd >/dev/null; then
  id ${SSH_USER} >/dev/null 2>&1 || useradd --system --create-home --shell /bin/bash --password '*' --comment 'billet ssh' ${SSH_USER}
  if getent passwd ${SSH_USER} | grep -q ':billet ssh:'; then
    mkdir -p ~${SSH_USER}/.ssh /etc/sudoers.d
    echo 'cert-authority,principals="${vm}",from="${LINK_HOST}" ${authority}' >~${SSH_USER}/.ssh/authorized_keys
    (umask 227 && echo '${SSH_USER} ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/${SSH_USER})
  fi
fi
`;

/**
 * Mounts the persistent disk, and formats it if it is blank. A read error does not look blank, so it formats nothing.
 * The line in fstab has later boots mount it before any service starts.
 */
const mounting = (): string => `for block in /sys/block/vd*; do
  [ "$(cat "$block/serial")" = ${DISK_SERIAL} ] && disk=/dev/\${block##*/}
done
if [ "$(head -c ${MIB} "$disk" | sha256sum)" = "${sha256(new Uint8Array(MIB))}  -" ]; then
  mkfs.ext4 -q "$disk"
fi
mkdir -p ${MOUNT_POINT}
if ! grep -q " ${MOUNT_POINT} " /proc/mounts && ! mount -o discard "$disk" ${MOUNT_POINT}; then
  echo "billet: cannot mount the persistent disk. Powering off, so that no data goes to the root disk." >/dev/console
  poweroff -f
fi
resize2fs "$disk" >/dev/null 2>&1 || :
grep -qs ' ${MOUNT_POINT} ' /etc/fstab ||
  echo '/dev/disk/by-id/virtio-${DISK_SERIAL} ${MOUNT_POINT} auto defaults,discard 0 2' >>/etc/fstab
`;

/** Grows the file system whenever the disk has grown. It polls, since not every guest has udev. */
const GROWING = `setsid sh -c 'read -r was <"$2"; while sleep 2; do
  read -r size <"$2"; [ "$size" = "$was" ] || resize2fs "$1"; was=$size
done' - "$disk" "/sys/block/\${disk##*/}/size" </dev/null >/dev/null 2>&1 &
`;

export const bootHook = ({ id, disk, launch }: VmPlan, token: string, authority: string): string =>
  [
    '#cloud-boothook\n#!/bin/sh\n',
    signalling(token),
    operatorAccount(id, authority),
    disk ? mounting() + GROWING : '',
    SHUTDOWN_NOTICE,
    launch.watchdog ? WATCHDOG : '',
  ].join('');
