import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TaskView } from '@billet/contracts';
import { LEDGER_IP, LedgerFleet, ledgerManifest } from '../support/ledger';
import { eventually } from '../support/wait';
import { BareGuest, type Timing } from './bare-migration';
import { median, table } from './report';

/* A live migration, beside bare QEMU's of the same guest. It needs root, for its bridges. */

const RUNS = 7;
const DISK_MIB = 1280;
const STORE = '/var/vcap/store';

const GUESTS = {
  Idle: '',
  Busy: `setsid sh -c 'while :; do echo x >>${STORE}/log; sync; usleep 20000; done' </dev/null >/dev/null 2>&1 &`,
  '1 GiB of data': `dd if=/dev/zero of=${STORE}/data bs=1M count=1024 2>/dev/null; sync`,
};

function peakMibOf(fleet: LedgerFleet, host: string): number {
  const status = readFileSync(`/proc/${String(fleet.services.get(host)?.child.pid)}/status`, 'utf8');
  return Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1024;
}

async function migrate(fleet: LedgerFleet): Promise<Timing> {
  const task = await fleet.json<TaskView & { log: { text: string }[] }>('-n', 'migrate', 'db/0');
  const pause = /pause of ([\d,]+) ms/.exec(task.log.map(({ text }) => text).join())?.[1];
  const seconds = (Date.parse(task.ended_at ?? '') - Date.parse(task.started_at)) / 1000;
  return { pauseMs: Number(pause?.replace(',', '')), seconds };
}

export async function migration(): Promise<void> {
  const fleet = new LedgerFleet();
  const rows = [];
  try {
    await fleet.serveLedger(ledgerManifest({ persistent_disk: DISK_MIB }));
    for (const [name, script] of Object.entries(GUESTS)) {
      const bare = new BareGuest(join(fleet.folder, `bare-${rows.length}`), DISK_MIB);
      await bare.boot(script);
      await bare.setRunning(false);
      fleet.inGuest(LEDGER_IP, `(${script}\ntouch /tmp/${rows.length}) </dev/null >/dev/null 2>&1 &`);
      await eventually(() => fleet.inGuest(LEDGER_IP, `ls /tmp/${rows.length}`) === `/tmp/${rows.length}`, 600_000);
      const [ours, theirs] = [[], []] as [Timing[], Timing[]];
      while (ours.length < RUNS) ours.push(await migrate(fleet));
      fleet.inGuest(LEDGER_IP, "for pid in $(ps | awk '/[u]sleep 20000;/ {print $1}'); do kill $pid; done");
      await bare.setRunning(true);
      while (theirs.length < RUNS) theirs.push(await bare.migrate());
      await bare.close();
      const compared = (key: keyof Timing): number[] => {
        const [bareOne, billet] = [theirs, ours].map((all) => median(all.map((one) => one[key]))) as [number, number];
        return [bareOne, billet, billet / bareOne];
      };
      rows.push([
        name,
        ...compared('pauseMs'),
        ...compared('seconds'),
        Math.max(peakMibOf(fleet, 'h1'), peakMibOf(fleet, 'h2')),
      ]);
    }
  } finally {
    fleet.close();
  }
  table(
    'A live migration of the tiny guest',
    ['Guest', 'Bare pause (ms)', "Billet's", 'Ratio', 'Bare move (s)', "Billet's", 'Ratio', "Agent's peak (MiB)"],
    rows,
  );
}
