import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { Refused } from '@billet/contracts';
import type { Access } from '../../hypervisor';
import { SSH_USER } from '../boot/boot-hook';
import { CONSOLE_SOCKET } from './console-log';
import { connectIn } from '../guests/folder-socket';
import type { Guest } from '../guests/guest';
import { OWN_AUTHORITY, SSH_PORT, SshAuthority } from './ssh-authority';
import { forwardsOf } from '../network/user-network';

function tooOld(id: string): never {
  throw new Refused(`${id} is from a version of Billet that gave no way in. Recreate its instance.`);
}

export function accessTo(guestOf: (id: string) => Guest | undefined, ofHost: SshAuthority): Access {
  const authorityOf = ({ folder, record }: Guest): SshAuthority =>
    record.hardware?.portable ? new SshAuthority(join(folder, OWN_AUTHORITY)) : ofHost;
  const consoles = new WeakMap<Guest, Socket>();
  const running = (id: string): Guest => {
    const guest = guestOf(id);
    if (!guest?.running) throw new Refused(`${id} is not running.`);
    return guest;
  };
  return {
    certify: async (id, publicKey, identity) => ({
      user: SSH_USER,
      certificate: await authorityOf(running(id)).sign(publicKey, id, identity),
    }),
    connect: async (id, way) => {
      const guest = running(id);
      if (way === 'ssh') {
        const { address, port } =
          (await forwardsOf(guest.folder, 'link')).find((one) => one.guest === SSH_PORT) ?? tooOld(id);
        return connect({ host: address, port, noDelay: true }).on('error', () => undefined);
      }
      // A serial port takes one connection. The newest gets it, since the last user may have been disconnected.
      consoles.get(guest)?.destroy();
      const socket = await connectIn(guest.folder, CONSOLE_SOCKET).catch(() => tooOld(id));
      consoles.set(guest, socket);
      return socket;
    },
  };
}
