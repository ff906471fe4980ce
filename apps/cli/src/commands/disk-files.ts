import { existsSync } from 'node:fs';
import { ExportFile, readDiskFile, sendDiskFile } from '@billet/client';
import { type DiskJobView, idMadeBy, Refused, type TaskView } from '@billet/contracts';
import { describeDiskJob, mebibytes } from '@billet/narration';
import { type Order, submit, watch } from '../following';
import { UsageError } from '../options';
import { checkedName, type Session } from '../session';

const SAY_MS = 5000;

/** Begins the task, and does the client's part of it. The task is called off if that fails or is interrupted. */
async function transfer(session: Session, order: Order, work: (task: string) => Promise<unknown>): Promise<TaskView> {
  const { out, globals } = session;
  if (!globals.wait) throw new UsageError(`${order.type} moves a file itself, so it cannot take --no-wait.`);
  const client = await session.client();
  const task = await submit(session, order);
  const ownJob = async (): Promise<DiskJobView | undefined> =>
    (await session.ask('diskJobs', {}).catch(() => [])).find((one) => one.task === task.id);
  const cancel = async (): Promise<void> => {
    const job = await ownJob();
    if (job) await submit(session, { type: 'cancel-disk-job', job: job.id }, SAY_MS).catch(() => undefined);
  };
  const interrupted = (): void => void cancel().finally(() => process.exit(130));
  const timer = setInterval(() => void ownJob().then((job) => job && out.say(describeDiskJob(job), 'dim')), SAY_MS);
  process.once('SIGINT', interrupted).once('SIGTERM', interrupted);
  try {
    if (task.state === 'running') await work(task.id);
    return await client.untilEnded(task);
  } catch (error) {
    // A task that has failed by itself says why better than the refusal of a chunk does.
    const { task: now } = await client.task(task.id);
    if (error instanceof Refused && now.state === 'failed') return now;
    await cancel();
    throw error;
  } finally {
    clearInterval(timer);
    process.off('SIGINT', interrupted).off('SIGTERM', interrupted);
  }
}

export async function exportDisk(session: Session, source: string, path: string): Promise<void> {
  const order = { type: 'export-disk', source: checkedName(source, 'snapshot or disk') } as const;
  if (existsSync(path)) throw new Refused(`${path} is already there, and is not written over.`);
  const { bus } = await session.client();
  const file = await ExportFile.begin(path);
  let bytes: number | null = null;
  const task = await transfer(session, order, async (id) => (bytes = await file.receive(bus, id))).finally(() =>
    file.close(),
  );
  if (task.state !== 'done' && !existsSync(path)) return void (await watch(session, task));
  session.out.result({ file: path, bytes, task: task.id }, () =>
    session.out.say(`Wrote ${path}: qcow2, ${mebibytes(bytes ?? 0)}.`, 'green'),
  );
}

export async function importDisk(
  session: Session,
  path: string,
  { az, host }: { az: string; host?: string },
): Promise<void> {
  const onHost = host === undefined ? undefined : checkedName(host, 'host');
  const file = await readDiskFile(path);
  const { bus } = await session.client();
  const task = await transfer(session, { type: 'import-disk', az, host: onHost, ...file.sizes }, (id) =>
    sendDiskFile(bus, id, file),
  );
  const id = idMadeBy('disk', task.id);
  const disk = task.state === 'done' ? (await session.ask('disks', {})).find((one) => one.id === id) : undefined;
  if (!disk) return void (await watch(session, task));
  session.out.result(disk, () =>
    session.out.say(
      `${id} is an orphan on ${disk.host}. Give it to an instance with: billet attach-disk GROUP/ID ${id}`,
      'green',
    ),
  );
}
