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
 */
const mounting = (): string => `for block in /sys/block/vd*; do
  [ "$(cat "$block/serial")" = ${DISK_SERIAL} ] && disk=/dev/\${block##*/}
done
if [ "$(head -c ${MIB} "$disk" | sha256sum)" = "${sha256(new Uint8Array(MIB))}  -" ]; then
  mkfs.ext4 -q "$disk"
fi
mkdir -p ${MOUNT_POINT}
if ! grep -q " ${MOUNT_POINT} " /proc/mounts && ! mount "$disk" ${MOUNT_POINT}; then
  echo "billet: cannot mount the persistent disk. Powering off, so that no data goes to the root disk." >/dev/console
  poweroff -f
fi
resize2fs "$disk" >/dev/null 2>&1 || :
`;

export const bootHook = ({ id, disk }: VmPlan, token: string, authority: string): string =>
  `#cloud-boothook\n#!/bin/sh\n${signalling(token)}${operatorAccount(id, authority)}${disk ? mounting() : ''}`;
