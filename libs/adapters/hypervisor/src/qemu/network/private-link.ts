/* A network card that leads from a guest to its agent and nowhere else. It works whatever the guest's own networks are. */

const PREFIX = '169.254.77';
export const LINK_CARD = { mac: '52:54:00:b1:11:e7', ip: `${PREFIX}.15`, prefix: 24 };
/** The address from which the guest sees the agent's connections come. */
export const LINK_HOST = `${PREFIX}.2`;

/** Each QEMU process has its own socket, since a relay can outlive its QEMU, and would hand its signal to the next boot. */
export const signalSocketOf = (boot: number): string => `signal-${boot}.sock`;
export const lockOf = (socket: string): string => socket.replace(/sock$/, 'lock');

export const signalUrl = (token: string): string => `http://${PREFIX}.1/signal/${token}`;

/**
 * The command that QEMU runs for each connection to the signal URL. It retries while the agent restarts, and the lock
 * keeps a guest from filling its host with relays. It runs in the VM's folder, as QEMU does.
 */
const relayTo = (socket: string): string =>
  `sh -c 'exec flock -w 2 ${lockOf(socket)} socat -t 5 -T 10 - UNIX-CONNECT:${socket},retry=600,interval=0.5 2>/dev/null'`;

export const linkArguments = (signalSocket: string): string[] => [
  '-netdev',
  `user,id=link,restrict=on,ipv6=off,net=${PREFIX}.0/24,guestfwd=tcp:${PREFIX}.1:80-cmd:${relayTo(signalSocket).replaceAll(',', ',,')}`,
  ...['-device', `virtio-net-pci,netdev=link,mac=${LINK_CARD.mac},romfile=`],
];
