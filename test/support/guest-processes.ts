import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** QEMU processes by VM id, for the VMs whose files are under a test's own folder. */
export const guestsUnder = (folder: string) => new Map(qemusUnder(folder));

/** Each process with its VM's id. A VM that migrates has two. */
export function qemusUnder(folder: string) {
  const guests: [vm: string, pid: number][] = [];
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const id = /\0guest=([^\0]+)\0/.exec(readFileSync(`/proc/${pid}/cmdline`, 'utf8'))?.[1];
      const files = id ? readdirSync(`/proc/${pid}/fd`).map((fd) => readlinkOrNothing(`/proc/${pid}/fd/${fd}`)) : [];
      if (id && files.some((file) => file.startsWith(`${folder}/`))) guests.push([id, Number(pid)]);
    } catch {
      // It ended while it was being looked at.
    }
  }
  return guests;
}

function readlinkOrNothing(path: string) {
  try {
    return readlinkSync(path);
  } catch {
    return '';
  }
}
